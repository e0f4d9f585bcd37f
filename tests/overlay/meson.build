if not is_variable('overlay_module')
  subdir_done()
endif

test(
  'overlay',
  executable(
    'overlay-tests', 'data_stream_test.cpp', 'overlay_test.cpp',
    include_directories: include_directories('../..'),
    link_with: test_support,
    dependencies: [framelane_dep, fmt, threads, gtest, gmock],
    override_options: test_options,
  ),
  depends: [framelane_cli, overlay_module],
  protocol: 'gtest',
  suite: 'overlay',
  timeout: 600,
)
