test(
  'core',
  executable(
    'core-tests',
    files(
      'compose_test.cpp', 'description_test.cpp', 'frame_test.cpp', 'free_memory_test.cpp', 'join_test.cpp',
      'live_change_test.cpp', 'live_test.cpp', 'pipeline_test.cpp', 'port_stage_test.cpp', 'random_graph_test.cpp',
      'rate_test.cpp', 'scheduler_test.cpp',
    ),
    dependencies: [test_dep, json],
    override_options: test_options,
  ),
  protocol: 'gtest',
  suite: 'core',
  timeout: 600,
)
