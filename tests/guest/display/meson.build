test(
  'display',
  find_program('run-guest'),
  args: executable(
    'display-tests', 'display_test.cpp', 'doctor_test.cpp',
    dependencies: [test_dep, json, libdrm],
    override_options: test_options,
  ),
  depends: framelane_cli,
  protocol: 'gtest',
  suite: ['guest', 'display'],
  priority: 1,
  timeout: 1200,
)
