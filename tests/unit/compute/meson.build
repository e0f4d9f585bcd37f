if not (have_opencl or have_vulkan)
  subdir_done()
endif
sources = files('dma_buf_test.cpp', 'interop_test.cpp', 'kernel_test.cpp', 'route_test.cpp')
sources += files('component_test.cpp', 'device_memory_test.cpp', 'kernel_stage_test.cpp', 'profile_test.cpp')
if have_opencl
  sources += files('opencl_test.cpp', 'own_opencl.cpp')
endif
if have_vulkan
  sources += files('own_vulkan.cpp')
endif
sources += files('import_test.cpp')
# Optimised, as it makes and compares megabytes of pixels on an emulated CPU.
fixture = static_library('compute-fixture', 'fixture.cpp', include_directories: include_directories('../..'),
                         dependencies: test_dep)
compute_tests = executable(
  'compute-tests', sources,
  include_directories: include_directories('../..'),
  link_with: fixture,
  dependencies: [test_dep, driver_profile_dep],
  override_options: test_options,
)

test(
  'compute', find_program(meson.project_source_root() / 'scripts/with-mesa'),
  args: [compute_tests, '--gtest_filter=-*Guest*:*Profile*'],
  env: strict_gpu_env + {'FRAMELANE_ALLOCATOR': 'memfd'},
  depends: [strict_gpu_depends, framelane_cli],
  protocol: 'gtest',
  suite: 'compute',
  timeout: 900,
)
# Each profile always runs a few whole pipelines, and the rest of the suite under `scripts/test --all`.
foreach profile : driver_profiles
  pipelines = '*AnyProfile*' + (profile in ['discrete', 'nvidia'] ? ':*DiscreteProfile*' : '')
  runs = {
    'pipelines': [pipelines, []],
    'compute': ['-*Guest*:*Profile*:*SoftwareDevice*:OpenClDrivers*', ['extended']],
  }
  foreach name, run : runs
    test(
      '@0@-under-@1@'.format(name, profile), with_driver,
      args: [profile, compute_tests, '--gtest_filter=' + run[0]],
      env: driver_profile_env + {'FRAMELANE_ALLOCATOR': 'memfd'},
      depends: [driver_profile_depends, framelane_cli],
      protocol: 'gtest',
      suite: ['profiles'] + run[1],
      timeout: 900,
    )
  endforeach
endforeach
if have_opencl and have_vulkan
  test(
    'dma-bufs-under-profiles', find_program(meson.project_source_root() / 'scripts/guest'),
    args: ['--mesa', '--module', 'vivid', '--timeout', '1700', files('profiles-in-guest'), compute_tests],
    env: driver_profile_env,
    depends: [driver_profile_depends, framelane_cli],
    suite: ['guest', 'profiles', 'extended'],
    priority: 1,
    timeout: 1800,
  )
endif
test(
  'compute-dma-buf', find_program(meson.project_source_root() / 'scripts/guest'),
  args: [
    '--mesa', '--module', 'vgem', '--timeout', '1700', compute_tests,
    '--gtest_filter=*Guest*:*Interop.ThreeKernels*:*Interop.AnException*:*DeviceLocal.FramesCross*-*Profile*',
  ],
  env: strict_gpu_env + {'FRAMELANE_TEST_OPENCL': 'khr'},
  depends: strict_gpu_depends,
  protocol: 'gtest',
  suite: ['guest', 'compute'],
  priority: 1,
  timeout: 1800,
)
if have_vulkan
  test(
    'compute-driver-dma-bufs', find_program(meson.project_source_root() / 'scripts/guest'),
    args: [
      '--mesa', '--timeout', '500', with_driver.full_path(), 'radv', compute_tests,
      '--gtest_filter=GuestRadvProfile.*',
    ],
    env: driver_profile_env + {'FRAMELANE_ALLOCATOR': 'memfd'},
    depends: driver_profile_depends,
    protocol: 'gtest',
    suite: ['guest', 'compute', 'extended'],
    timeout: 600,
  )
endif
