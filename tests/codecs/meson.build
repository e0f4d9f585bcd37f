if not is_variable('ffmpeg_module')
  subdir_done()
endif

# A program that loads modules links the shared library. The second has some of the module's sources instead.
foreach name, sources : {
  'codecs': files('audio_test.cpp', 'encode_test.cpp', 'failure_test.cpp', 'read_test.cpp', 'write_test.cpp'),
  'encoder-probe': files('probe_test.cpp') + ffmpeg_probe_sources,
}
  test(
    name,
    executable(
      name + '-test', sources,
      include_directories: include_directories('../..'),
      link_with: test_support,
      dependencies: [framelane_dep, fmt, threads, gtest, gmock, ffmpeg_deps],
      override_options: test_options,
    ),
    depends: [ffmpeg_module, framelane_cli],
    protocol: 'gtest',
    suite: 'codecs',
    timeout: 900,
  )
endforeach
