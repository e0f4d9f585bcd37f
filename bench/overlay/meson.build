if is_variable('overlay_module')
  executable('bench-overlay', 'main.cpp', dependencies: [bench_harness_dep, framelane_dep])
endif
