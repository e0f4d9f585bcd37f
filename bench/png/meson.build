png_peers = ffmpeg_prefix == '' ? ['ffmpeg'] : ['ffmpeg', ffmpeg_prefix / 'bin/ffmpeg']
benchmark('png', find_program('pictures.py'), args: [framelane_cli, png_peers], env: bench_python_env, timeout: 300)
