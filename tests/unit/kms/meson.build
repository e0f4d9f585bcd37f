if have_kms
  test(
    'kms',
    executable(
      'kms-tests', 'fake_card.cpp', 'screen_test.cpp', '../../guest/capture/tap.cpp',
      dependencies: [test_dep, libdrm],
      override_options: test_options,
    ),
    protocol: 'gtest',
    suite: 'display',
    timeout: 120,
  )
endif
