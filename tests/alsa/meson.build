if not is_variable('alsa_module')
  subdir_done()
endif

alsa_tests = executable(
  'alsa-tests', 'stream_test.cpp', alsa_stream_sources,
  include_directories: private_includes,
  link_with: test_support,
  dependencies: [framelane_dep, fmt, threads, gtest, gmock, alsa_deps],
  override_options: test_options,
)

# Under a sanitizer the simulated hour takes many minutes.
foreach name, part : {
  'alsa': {'filter': '-*AfterAnHour*', 'suites': []},
  'alsa-hour': {'filter': '*AfterAnHour*', 'suites': ['no-sanitizer']},
}
  test(
    name,
    alsa_tests,
    args: '--gtest_filter=' + part['filter'],
    depends: [framelane_cli, linked_modules],
    protocol: 'gtest',
    suite: ['alsa'] + part['suites'],
    timeout: 1200,
  )
endforeach
