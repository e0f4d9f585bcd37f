# It loads the driver at run time, so it needs no CUDA toolkit.
cuda_module = shared_module(
  'cuda', 'buffers.cpp', 'context.cpp', 'driver.cpp', 'slot.cpp', 'stage.cpp',
  name_prefix: '',
  dependencies: [framelane_dep, fmt, threads, dependency('dl')],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: module_dir,
)
linked_modules += cuda_module
