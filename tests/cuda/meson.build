# A stand-in for NVIDIA's driver, which the tests find through LD_LIBRARY_PATH. See docs/cuda.md.
cuda_stand_in = shared_library(
  'cuda', 'stand_in.cpp',
  soversion: '1',
  dependencies: threads,
  override_options: test_options,
)
# A program that loads modules links the shared library. It makes its own driver calls with the module's code.
cuda_tests = executable(
  'cuda-tests', 'cuda_test.cpp', '../../modules/cuda/context.cpp', '../../modules/cuda/driver.cpp',
  include_directories: include_directories('..', '../../modules'),
  cpp_args: have_vulkan ? ['-DFRAMELANE_TEST_VULKAN'] : [],
  link_with: test_support,
  dependencies: [framelane_dep, fmt, threads, dependency('dl'), gtest, gmock, have_vulkan ? vulkan : []],
  override_options: test_options,
)
cuda_env = {
  'LD_LIBRARY_PATH': meson.current_build_dir(),
  'FRAMELANE_TEST_CUDA': 'stand-in',
}
test(
  'cuda', cuda_tests,
  args: '--gtest_filter=-*Vulkan*',
  env: cuda_env,
  depends: [cuda_module, cuda_stand_in, framelane_cli],
  protocol: 'gtest',
  suite: 'cuda',
  timeout: 600,
)
if have_vulkan
  test(
    'cuda-after-vulkan', with_driver,
    args: ['discrete', cuda_tests, '--gtest_filter=*Vulkan*'],
    env: cuda_env + driver_profile_env,
    depends: [cuda_module, cuda_stand_in, driver_profile_depends],
    protocol: 'gtest',
    suite: 'cuda',
    timeout: 600,
  )
endif
