ffmpeg_deps = []
foreach name, least : {'avformat': '59.27', 'avcodec': '59.37', 'avutil': '57.28', 'swresample': '4.7', 'swscale': '6.7'}
  ffmpeg_deps += dependency('lib' + name, version: '>= ' + least, include_type: 'system', required: get_option('ffmpeg'))
  if not ffmpeg_deps[-1].found()
    subdir_done()
  endif
endforeach

ffmpeg_probe_sources = files('av.cpp', 'encoder_session.cpp', 'formats.cpp', 'pools.cpp', 'probe.cpp', 'vaapi.cpp')
ffmpeg_module = shared_module(
  'ffmpeg',
  'audio_track.cpp', 'container_reader.cpp', 'container_writer.cpp', 'decoder.cpp', 'demuxer.cpp', 'encoder.cpp',
  'module.cpp', 'picture_format.cpp', 'staged_output.cpp', ffmpeg_probe_sources,
  name_prefix: '',
  dependencies: [framelane_dep, fmt, threads, ffmpeg_deps],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: module_dir,
)
linked_modules += ffmpeg_module
