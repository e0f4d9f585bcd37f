if not is_variable('alsa_module')
  subdir_done()
endif

test(
  'alsa',
  executable(
    'alsa-tests', 'stream_test.cpp', alsa_stream_sources,
    include_directories: private_includes,
    link_with: test_support,
    dependencies: [framelane_dep, fmt, threads, gtest, gmock, alsa_deps],
    override_options: test_options,
  ),
  depends: [framelane_cli, linked_modules],
  protocol: 'gtest',
  suite: 'alsa',
  timeout: 1200,
)
