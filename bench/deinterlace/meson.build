executable(
  'bench-deinterlace', 'main.cpp',
  dependencies: [
    framelane_dep,
    bench_harness_dep,
    dependency('libavcodec', include_type: 'system'),
    dependency('libavfilter', include_type: 'system'),
    dependency('libavutil', include_type: 'system'),
  ],
)
