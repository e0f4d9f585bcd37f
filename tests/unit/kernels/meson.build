# The model that every back end of `convert` is checked against: #include "model.h" and "image.h".
convert_model_sources = files('image.cpp', 'light_model.cpp', 'model.cpp')
convert_model_dep = declare_dependency(
  link_with: static_library(
    'convert-model', convert_model_sources,
    dependencies: framelane_private_dep,
    kwargs: never_sanitized,
  ),
  include_directories: include_directories('.'),
  dependencies: framelane_private_dep,
)

test(
  'convert-properties',
  executable('convert-properties', 'guarded_heap.cpp', 'properties.cpp', dependencies: convert_model_dep),
  args: sanitized ? '1' : '6',
  protocol: 'tap',
  suite: 'convert',
  timeout: 600,
)

if host_machine.cpu_family() != 'aarch64'
  test(
    'convert-neon',
    find_program('neon.sh'),
    args: [kernel_sources, convert_model_sources, files('properties.cpp')],
    protocol: 'tap',
    suite: ['convert', 'cross', 'extended'],
    timeout: 1200,
  )
endif

convert_oracles = [
  dependency('libavutil', include_type: 'system', required: get_option('tests'), disabler: true),
  dependency('zimg', include_type: 'system', required: get_option('tests'), disabler: true),
  # Debian ships OpenCV's pkg-config file only with all of its modules.
  cpp.find_library('opencv_core', required: get_option('tests'), disabler: true),
  cpp.find_library('opencv_imgproc', required: get_option('tests'), disabler: true),
  declare_dependency(compile_args: ['-isystem', '/usr/include/opencv4']),
]

test(
  'convert',
  executable(
    'convert-test', 'conversion_test.cpp', 'oracles_test.cpp', 'stage_test.cpp',
    dependencies: [test_dep, convert_model_dep, convert_oracles],
    override_options: test_options,
  ),
  depends: framelane_cli,
  protocol: 'gtest',
  suite: 'convert',
  timeout: 900,
)

test(
  'convert-formats',
  executable(
    'convert-formats-test', 'formats_test.cpp',
    dependencies: [test_dep, convert_model_dep, convert_oracles],
    override_options: test_options,
  ),
  depends: framelane_cli,
  protocol: 'gtest',
  suite: 'convert',
  timeout: 600,
)

test(
  'convert-colour',
  executable(
    'convert-colour-test', 'colour_test.cpp',
    dependencies: [test_dep, convert_model_dep],
    override_options: test_options,
  ),
  depends: framelane_cli,
  protocol: 'gtest',
  suite: 'convert',
  timeout: 600,
)
