mjpeg_oracle = [
  dependency('libavcodec', include_type: 'system', required: get_option('tests'), disabler: true),
  dependency('libavutil', include_type: 'system', required: get_option('tests'), disabler: true),
]

test(
  'mjpeg',
  executable(
    'mjpeg-test', 'convert_test.cpp', 'pictures.cpp', 'read_test.cpp',
    dependencies: [test_dep, convert_model_dep, mjpeg_oracle],
    override_options: test_options,
  ),
  args: have_opencl and have_vulkan ? [] : '--gtest_filter=-*Gpu*',
  env: strict_gpu_env,
  depends: [framelane_cli, strict_gpu_depends],
  protocol: 'gtest',
  suite: 'convert',
  timeout: 600,
)
