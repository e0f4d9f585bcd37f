if not (have_python and have_gstreamer and is_variable('framelaned') and is_variable('ffmpeg_module'))
  subdir_done()
endif

benchmark(
  'interfaces', python,
  args: [
    files('race.py'),
    '--cli', framelane_cli,
    '--daemon', framelaned,
    '--caller', executable('bench-caller', 'caller.cpp', dependencies: framelane_dep),
    '--ffmpeg', ffmpeg_prefix == '' ? 'ffmpeg' : ffmpeg_prefix / 'bin/ffmpeg',
  ],
  env: bench_python_env + {'GST_PLUGIN_PATH': meson.project_build_root() / 'plugins'},
  depends: [python_package, linked_modules, gst_plugin],
  timeout: 3600,
)
