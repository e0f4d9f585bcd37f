gpu_convert_tests = executable(
  'gpu-convert-tests', 'pixels_test.cpp', 'stage_test.cpp',
  dependencies: [test_dep, convert_model_dep],
  override_options: test_options,
)

# These are slow under a sanitizer, which sees the same code of ours when Vulkan runs them, and when pairs are
# converted at whole ratios.
slow_to_compile = '-*.EveryPairMatchesTheModel/*:*.CommonWorkloadsMatchTheModel/opencl:*.SpecialisedProgramsMatchTheModel/opencl'

foreach api : ['opencl', 'vulkan']
  if get_variable('have_' + api)
    test(
      'convert-on-' + api, gpu_convert_tests,
      args: '--gtest_filter=*/' + api + (sanitized ? slow_to_compile : ''),
      env: strict_gpu_env,
      depends: strict_gpu_depends,
      protocol: 'gtest',
      suite: 'gpu-convert',
      timeout: 1200,
    )
  endif
endforeach

if have_opencl and have_vulkan
  foreach profile : driver_profiles
    test(
      'convert-under-' + profile, with_driver,
      args: [profile, gpu_convert_tests, '--gtest_filter=-*SoftwareDevice*'],
      env: driver_profile_env,
      depends: driver_profile_depends,
      protocol: 'gtest',
      suite: ['profiles', 'extended', 'no-sanitizer'],
      timeout: 1200,
    )
  endforeach
endif
