kernel_sources = files(
  'colour.cpp',
  'colour_transform.cpp',
  'conversion.cpp',
  'cpu/codings.cpp',
  'cpu/columns.cpp',
  'cpu/converter.cpp',
  'cpu/demosaic.cpp',
  'cpu/deinterlacer.cpp',
  'cpu/fused.cpp',
  'cpu/line_plan.cpp',
  'cpu/lines.cpp',
  'cpu/prefetches.cpp',
  'cpu/rows.cpp',
  'cpu/samples.cpp',
  'cpu/scalar.cpp',
  'cpu/tensor.cpp',
  'deinterlace.cpp',
  'cpu/transformed.cpp',
  'cpu/turned.cpp',
  'formats.cpp',
  'parts.cpp',
  'taps.cpp',
)
library_sources += kernel_sources

# Each is a target of its own, as the loops take minutes to compile with a sanitizer or with no optimiser, and as
# Highway includes the file again for each instruction set. The tests run them between guard pages instead.
# Highway's headers alone are used: see supportedKernels().
highway_headers = dependency('libhwy', version: '>= 1.0.3', include_type: 'system').partial_dependency(
  compile_args: true,
  includes: true,
)
simd_loops = []
foreach name, file : {
  'simd-loops': 'kernels.cpp',
  'simd-deinterlace-loops': 'deinterlace_kernels.cpp',
  'simd-format-loops': 'format_kernels.cpp',
  'simd-transform-loops': 'transform_kernels.cpp',
}
  source = files('cpu/simd' / file)
  kernel_sources += source
  prebuilt = name == 'simd-loops' ? get_option('simd_object') : ''
  simd_loops += static_library(
    name, prebuilt == '' ? source : [],
    objects: prebuilt == '' ? [] : prebuilt,
    kwargs: never_sanitized,
    include_directories: private_includes,
    dependencies: highway_headers,
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  )
endforeach
