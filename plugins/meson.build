gstreamer = []
foreach part : ['gstreamer', 'gstreamer-allocators', 'gstreamer-base', 'gstreamer-video']
  gstreamer += dependency(
    part + '-1.0',
    version: '>= 1.22',
    include_type: 'system',
    required: get_option('gstreamer'),
  )
  have_gstreamer = gstreamer[-1].found()
  if not have_gstreamer
    subdir_done()
  endif
endforeach

gst_plugin = shared_module(
  'gstframelane',
  files(
    'buffers.cpp',
    'caps.cpp',
    'convert.cpp',
    'device_origin.cpp',
    'element.cpp',
    'filter.cpp',
    'fixate.cpp',
    'frame_meta.cpp',
    'kernel.cpp',
    'outlet.cpp',
    'plugin.cpp',
    'pool.cpp',
    'properties.cpp',
    'provider.cpp',
    'sink.cpp',
    'src.cpp',
    'stream_origin.cpp',
    'timing.cpp',
    'wrappers.cpp',
  ),
  cpp_args: '-DFRAMELANE_VERSION="@0@"'.format(meson.project_version()),
  dependencies: [framelane_dep, fmt, gstreamer, threads],
  gnu_symbol_visibility: 'inlineshidden',
  # GStreamer's headers take longer to read than any of these files to compile.
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: get_option('libdir') / 'gstreamer-1.0',
)
