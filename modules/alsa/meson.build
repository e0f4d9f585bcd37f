alsa_deps = [
  dependency('alsa', version: '>= 1.2', include_type: 'system', required: get_option('alsa')),
  dependency('samplerate', version: '>= 0.2', include_type: 'system', required: get_option('alsa')),
]
foreach alsa_dep : alsa_deps
  if not alsa_dep.found()
    subdir_done()
  endif
endforeach

# These need no device, and the tests run them on a simulated one.
alsa_stream_sources = files('audio_stream.cpp', 'resampler.cpp', 'sample_clock.cpp')

alsa_module = shared_module(
  'alsa',
  alsa_stream_sources, 'pcm.cpp', 'stage.cpp',
  name_prefix: '',
  dependencies: [framelane_dep, fmt, threads, alsa_deps],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['unity=on', 'unity_size=100'],
  install: true,
  install_dir: module_dir,
)
linked_modules += alsa_module
