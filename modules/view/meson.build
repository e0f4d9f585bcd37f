view_deps = [
  dependency('libmicrohttpd', version: '>= 0.9.73', include_type: 'system', required: get_option('view')),
  dependency('gnutls', version: '>= 3.6', include_type: 'system', required: get_option('view')),
  dependency('libturbojpeg', version: '>= 2.0', include_type: 'system', required: get_option('view')),
]
foreach view_dep : view_deps
  if not view_dep.found()
    subdir_done()
  endif
endforeach

page_style = import('fs').read('page.css')
page_script = import('fs').read('page.js')
page_text = import('fs').read('page.html').replace('/* page.css */', page_style).replace('/* page.js */', page_script)
view_page = configure_file(
  input: 'page.h.in',
  output: 'page.h',
  configuration: {'PAGE': page_text, 'STYLE': page_style, 'SCRIPT': page_script},
)

view_module = shared_module(
  'view',
  'channel.cpp', 'credentials.cpp', 'http_server.cpp', 'jpeg.cpp', 'kept_files.cpp', 'listener.cpp',
  'mjpeg.cpp', 'published_streams.cpp', 'renderer.cpp', 'site.cpp', 'stage.cpp', 'summaries.cpp', 'tensor.cpp',
  view_page,
  name_prefix: '',
  dependencies: [framelane_dep, fmt, json, threads, view_deps],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: module_dir,
)
linked_modules += view_module
