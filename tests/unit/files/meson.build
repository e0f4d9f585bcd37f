test(
  'files',
  executable(
    'files-test',
    'gap_test.cpp',
    'index_test.cpp',
    'output_test.cpp',
    'overwrite_test.cpp',
    'pattern_test.cpp',
    'raw_test.cpp',
    'y4m_test.cpp',
    dependencies: test_dep,
    override_options: test_options,
  ),
  depends: framelane_cli,
  protocol: 'gtest',
  suite: 'files',
  timeout: 900,
)

test(
  'disk',
  find_program(meson.project_source_root() / 'scripts/guest'),
  args: [
    '--append', 'hugepages=8', '--module', 'loop', '--module', 'crc32c_generic', '--module', 'ext4',
    '--module', 'dm-log-writes',
    executable(
      'disk-test', 'disk_test.cpp', 'power_cut_test.cpp',
      dependencies: test_dep,
      override_options: test_options,
    ),
  ],
  protocol: 'gtest',
  suite: ['guest', 'files'],
  priority: 1,
  timeout: 900,
)
