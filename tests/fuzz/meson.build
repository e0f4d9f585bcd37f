if not is_variable('framelaned') or sanitized
  subdir_done()
endif

# Meson never builds this: libFuzzer needs clang. scripts/fuzz and the linter take its files and flags from
# compile_commands.json.
fuzz_targets = files('boxes.cpp', 'control.cpp', 'files.cpp', 'mjpeg.cpp', 'publisher.cpp', 'recorder.cpp', 'subscriber.cpp', 'target.cpp', 'text.cpp', 'view.cpp')
fuzz_deps = [framelaned_parts, framelane_private_dep, toml]

# What reads untrusted bytes. These are instrumented; whatever else they call is the ordinary build's.
fuzzed = {
  'apps/framelane': ['arguments'],
  'apps/framelaned': ['completed_pipeline', 'config', 'described_stage', 'stand_in'],
  'kernels': ['formats'],
  'modules/overlay': ['boxes'],
  'modules/view': ['mjpeg'],
  # g++ and Clang lay out nlohmann's ordered_json differently, so all of its users are here.
  'pipeline/api': ['listings', 'report_file'],
  'pipeline/base': ['address', 'text', 'whole_file'],
  'pipeline/compute': ['kernel_file'],
  'pipeline/compute/mjpeg': ['decoder'],
  'pipeline/control': ['protocol'],
  'pipeline/files': [
    'demuxer', 'frame_reader', 'index', 'index_format', 'input_file', 'numbered_path', 'packing', 'runs',
    'jpeg_splitter', 'mjpeg_demuxer', 'name_template', 'segment_ledger', 'written_data', 'y4m',
  ],
  'pipeline/frame': ['format', 'frame', 'layout', 'lease', 'wire'],
  'pipeline/graph': ['description', 'graph', 'live_change', 'lookup', 'properties', 'queue_rules'],
  'pipeline/share': [
    'catalog', 'client', 'client_handler', 'connections', 'editor_positions', 'editors', 'generations',
    'mailbox', 'pool_keeper', 'protocol', 'readers', 'server', 'session', 'socket', 'status',
  ],
  'pipeline/stages': ['compose', 'convert', 'cube_file', 'kernel_stage', 'publish'],
}
if have_fabric
  fuzz_targets += files('fabric.cpp')
  fuzzed += {'pipeline/fabric': ['channel', 'encrypted_reader', 'peer', 'pixel_cipher', 'protocol', 'server_connections', 'session']}
endif
foreach folder, names : fuzzed
  foreach name : names
    fuzz_targets += files(meson.project_source_root() / folder / name + '.cpp')
  endforeach
endforeach

fuzz_args = []
clang = find_program('clang++-19', required: false)
if clang.found()
  fuzz_args += '-idirafter' + run_command(clang, '-print-resource-dir', check: true).stdout().strip() / 'include'
endif
static_library('fuzzed', fuzz_targets, cpp_args: fuzz_args, dependencies: fuzz_deps, build_by_default: false)

test(
  'fuzz',
  find_program(meson.project_source_root() / 'scripts/fuzz'),
  args: '--no-rebuild',
  depends: framelaned,
  env: {'FRAMELANE_BUILD': meson.project_build_root()},
  protocol: 'tap',
  suite: ['fuzz', 'extended'],
  timeout: 1800,
)
