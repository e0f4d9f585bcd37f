share_tests = executable(
  'share-tests',
  files(
    'editor_test.cpp',
    'exposure_test.cpp',
    'fixture.cpp',
    'guest_test.cpp',
    'lifecycle_test.cpp',
    'protocol_test.cpp',
    'reader_test.cpp',
    'stage_test.cpp',
  ),
  dependencies: test_dep,
  override_options: test_options,
)
needing_guest = 'DmaBufs.*:Strangers.*:OtherUsers.*'

test(
  'share',
  share_tests,
  args: ['--gtest_filter=-' + needing_guest],
  depends: framelane_cli,
  protocol: 'gtest',
  suite: 'share',
  timeout: 1200,
)
test(
  'share-guest',
  find_program(meson.project_source_root() / 'scripts/guest'),
  args: ['--module', 'vivid', share_tests, '--gtest_filter=' + needing_guest],
  protocol: 'gtest',
  suite: ['guest', 'share'],
  priority: 1,
  timeout: 1200,
)
