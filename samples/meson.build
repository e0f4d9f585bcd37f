samples = {'capture': [], 'edit_chain': [], 'pin_buffers': [], 'push_dma_buf': [], 'tensor': []}
if have_opencl
  samples += {'own_opencl': opencl}
endif

if have_vulkan
  glslang_validator = find_program('glslangValidator', required: get_option('samples'))
  if glslang_validator.found()
    # Not a custom_target, so that the linters find the result before anything is built.
    configure_file(
      input: 'own_vulkan.comp',
      output: 'own_vulkan.inc',
      command: [glslang_validator, '--quiet', '-V', '-x', '-o', '@OUTPUT@', '@INPUT@'],
    )
    samples += {'own_vulkan': [vulkan, dependency('dl')]}
  endif
endif

# Debian ships OpenCV's pkg-config file only with all of its modules.
opencv = dependency('opencv4', include_type: 'system', required: false)
if opencv.found()
  samples += {'opencv_mat': opencv}
elif cpp.find_library('opencv_imgproc', required: get_option('samples')).found()
  samples += {
    'opencv_mat': declare_dependency(
      compile_args: ['-isystem', '/usr/include/opencv4'],
      link_args: ['-lopencv_core', '-lopencv_imgproc'],
    ),
  }
endif

sample_programs = []
foreach name, dependencies : samples
  sample_programs += executable(
    name, name + '.cpp',
    dependencies: [framelane_dep, dependencies],
    # The work is the library's, and they compile several times faster so.
    override_options: ['optimization=0'],
  )
endforeach

shared_module('threshold', 'threshold.cpp', name_prefix: '', dependencies: framelane_dep, override_options: ['optimization=0'])
