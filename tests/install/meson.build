test(
  'manuals',
  find_program('manuals'),
  args: [framelane_cli, get_variable('framelaned', [])],
  protocol: 'tap',
  suite: ['install', 'no-sanitizer'],
  timeout: 300,
)

test(
  'install',
  find_program('installed'),
  args: [get_option('prefix'), get_option('libdir')] + cpp.cmd_array()[-1],
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  protocol: 'tap',
  suite: ['install', 'no-sanitizer'],
  timeout: 600,
)

if have_opencl and have_vulkan
  test(
    'release-0.1',
    executable(
      'release-0.1-test', 'release_0_1_test.cpp',
      dependencies: [framelane_dep, gtest, opencl, vulkan],
      override_options: test_options,
    ),
    protocol: 'gtest',
    suite: ['install', 'no-sanitizer'],
    timeout: 300,
  )
endif
