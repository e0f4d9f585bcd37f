test(
  'core',
  executable(
    'core-tests',
    files('description_test.cpp', 'frame_test.cpp', 'free_memory_test.cpp', 'pipeline_test.cpp', 'scheduler_test.cpp'),
    dependencies: test_dep,
    override_options: test_options,
  ),
  protocol: 'gtest',
  suite: 'core',
  timeout: 600,
)
