gpu_convert_bench = executable('bench-gpu-convert', 'main.cpp', dependencies: [framelane_dep, bench_harness_dep])
benchmark('gpu-convert', gpu_convert_bench, timeout: 900)
