deinterlace_bench = executable('bench-deinterlace', 'main.cpp', dependencies: [framelane_dep, bench_harness_dep, newest_ffmpeg])
benchmark('deinterlace', deinterlace_bench, timeout: 900)
