test(
  'deinterlace',
  executable(
    'deinterlace-test', 'pixels_test.cpp', 'stage_test.cpp',
    dependencies: [test_dep, convert_model_dep],
    override_options: test_options,
  ),
  args: have_opencl and have_vulkan ? [] : '--gtest_filter=-*Gpu*',
  env: strict_gpu_env,
  depends: [framelane_cli, strict_gpu_depends],
  protocol: 'gtest',
  suite: 'convert',
  timeout: 600,
)
