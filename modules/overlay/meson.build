cairo = dependency('cairo-png', include_type: 'system', required: get_option('overlay'))
if not cairo.found()
  subdir_done()
endif

overlay_module = shared_module(
  'overlay', 'artwork.cpp', 'box_painter.cpp', 'boxes.cpp', 'caption.cpp', 'patch.cpp', 'stage.cpp',
  name_prefix: '',
  # The blending loop is left to the compiler, which vectorises little at -O2 without this.
  cpp_args: '-ftree-vectorize',
  dependencies: [framelane_dep, fmt, json, cairo],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: module_dir,
)
linked_modules += overlay_module
