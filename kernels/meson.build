kernel_sources = files(
  'colour.cpp',
  'conversion.cpp',
  'cpu/codings.cpp',
  'cpu/columns.cpp',
  'cpu/converter.cpp',
  'cpu/fused.cpp',
  'cpu/line_plan.cpp',
  'cpu/lines.cpp',
  'cpu/prefetches.cpp',
  'cpu/rows.cpp',
  'cpu/samples.cpp',
  'cpu/scalar.cpp',
  'cpu/tensor.cpp',
  'formats.cpp',
  'taps.cpp',
)
library_sources += kernel_sources

# A target of its own, as the loops take minutes to compile with a sanitizer or with no optimiser. The tests run
# them between guard pages instead.
simd_source = files('cpu/simd/kernels.cpp')
kernel_sources += simd_source
simd_object = get_option('simd_object')
simd_loops = static_library(
  'simd-loops', simd_object == '' ? simd_source : [],
  objects: simd_object == '' ? [] : simd_object,
  kwargs: never_sanitized,
  include_directories: private_includes,
  # Highway's headers alone: see supportedKernels().
  dependencies: dependency('libhwy', version: '>= 1.0.3', include_type: 'system').partial_dependency(
    compile_args: true,
    includes: true,
  ),
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
)
