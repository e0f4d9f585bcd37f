test(
  'v4l2',
  executable('v4l2-tests', 'mode_choice_test.cpp', 'v4l2_test.cpp',
             dependencies: test_dep, override_options: test_options),
  protocol: 'gtest',
  suite: 'v4l2',
  timeout: 120,
)
