# Test layers that make PoCL and lavapipe behave as real drivers do. See "Driver profiles" in docs/testing.md.
#
# A test that is given `env: strict_gpu_env, depends: strict_gpu_depends` runs OpenCL under the strict test
# layer and Vulkan under the validation layer, and dies at a breach of either.
#
# For a profile, run it by `with_driver`, with the profile's name as the first argument and with
# `env: driver_profile_env, depends: driver_profile_depends`. A test that reads the layers' counters also
# needs `driver_profile_dep`.
driver_profiles = ['discrete', 'anv', 'radv', 'v3dv', 'panvk', 'nvidia']
with_driver = find_program(meson.project_source_root() / 'scripts/with-driver')
driver_profile_env = {'FRAMELANE_BUILD': meson.project_build_root()}
driver_profile_dep = declare_dependency(
  include_directories: include_directories('..'),
  link_with: static_library(
    'driver-profile', 'profile.cpp',
    include_directories: include_directories('..'),
    gnu_symbol_visibility: 'hidden',
    override_options: test_options,
  ),
  dependencies: threads,
)

strict_gpu_env = {}
strict_gpu_depends = []
driver_profile_depends = []
# The layers keep their records until the process ends, so they must stay loaded.
stay_loaded = ['-Wl,-z,nodelete']
if have_opencl
  strict_opencl_layer = shared_module(
    'strict-opencl-layer', 'opencl_layer.cpp', 'opencl_profile.cpp',
    dependencies: [driver_profile_dep, opencl.partial_dependency(compile_args: true, includes: true)],
    link_args: stay_loaded,
    override_options: test_options,
  )
  strict_gpu_env += {'OPENCL_LAYERS': strict_opencl_layer.full_path()}
  strict_gpu_depends += strict_opencl_layer
  driver_profile_depends += strict_opencl_layer
endif
if have_vulkan
  driver_profile_depends += shared_module(
    'vulkan-profile-layer', 'vulkan_layer.cpp', 'vulkan_memory.cpp', 'vulkan_queue.cpp',
    'vulkan_transfer_queues.cpp',
    dependencies: [driver_profile_dep, vulkan.partial_dependency(compile_args: true, includes: true)],
    link_args: stay_loaded,
    override_options: test_options,
  )
  configure_file(input: 'vulkan_layer.json', output: 'vulkan_layer.json', copy: true)
  strict_gpu_env += {
    'VK_INSTANCE_LAYERS': 'VK_LAYER_KHRONOS_validation',
    'VK_LAYER_SETTINGS_PATH': meson.current_source_dir() / 'vk_layer_settings.txt',
  }
endif

layer_test_sources = (have_opencl ? ['opencl_layer_test.cpp'] : []) + (have_vulkan ? ['vulkan_layer_test.cpp'] : [])
if layer_test_sources.length() > 0
  test(
    'driver-layers', with_driver,
    args: [
      'discrete',
      executable(
        'driver-layer-tests', layer_test_sources,
        dependencies: [test_dep, driver_profile_dep],
        override_options: test_options,
      ),
    ],
    env: driver_profile_env,
    depends: driver_profile_depends,
    protocol: 'gtest',
    # It unloads the drivers, and LeakSanitizer then cannot tell their leaks from ours.
    suite: ['profiles', 'no-sanitizer'],
    timeout: 600,
  )
endif
