fs = import('fs')
device_code = meson.project_source_root() / 'kernels'
library_sources += configure_file(
  input: 'sources.h.in',
  output: 'sources.h',
  configuration: {
    'OPENCL_PRELUDE': fs.read(device_code / 'opencl/prelude.cl'),
    'VULKAN_PRELUDE': fs.read(device_code / 'vulkan/prelude.glsl'),
    'FRAMES': fs.read(device_code / 'gpu/frames.inc') + fs.read(device_code / 'gpu/components.inc'),
    'PROBE': fs.read(device_code / 'gpu/probe.inc'),
  },
)
library_sources += files(
  'binder.cpp',
  'device.cpp',
  'devices.cpp',
  'dma_buf_allocator.cpp',
  'host_mapping.cpp',
  'importer.cpp',
  'kernel_file.cpp',
  'kernel_source.cpp',
  'port.cpp',
  'probe.cpp',
  'kernel_runner.cpp',
  'trial.cpp',
  '../api/host_code.cpp',
  '../stages/kernel_stage.cpp',
  '../stages/placement.cpp',
)

subdir('convert')

opencl = dependency('OpenCL', required: get_option('opencl'), include_type: 'system')
vulkan = dependency('vulkan', required: get_option('vulkan'), include_type: 'system')
# Debian 12's shared shaderc does not load, so GLSL goes to glslang itself. Newer versions have no `spirv`.
glslang = [
  dependency('glslang', required: get_option('vulkan'), include_type: 'system'),
  cpp.find_library('glslang-default-resource-limits', required: get_option('vulkan')),
  dependency('spirv', required: false),
]
have_opencl = opencl.found()
have_vulkan = vulkan.found() and glslang[0].found() and glslang[1].found()
config.set10('FRAMELANE_HAVE_OPENCL', have_opencl)
config.set10('FRAMELANE_HAVE_VULKAN', have_vulkan)

foreach api, dependencies : {'opencl': [opencl], 'vulkan': [vulkan] + glslang}
  if get_variable('have_' + api)
    foreach name : ['api', 'device', 'memory', 'program', 'queue', 'timeline', 'transfer']
      library_sources += files(api / name + '.cpp')
    endforeach
    library_sources += files('../api' / api + '.cpp')
    library_deps += dependencies
  endif
endforeach
if have_vulkan
  library_sources += files('vulkan/glsl.cpp')
endif
