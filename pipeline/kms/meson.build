libdrm = dependency('libdrm', version: '>= 2.4.112', required: get_option('kms'), include_type: 'system')
have_kms = libdrm.found()
config.set10('FRAMELANE_HAVE_KMS', have_kms)
display_stage = files('../stages/display.cpp')
if not have_kms
  library_sources += [display_stage, files('trial_absent.cpp')]
  subdir_done()
endif

# Apart, so that libdrm's include path reaches no other file.
library_deps += declare_dependency(
  link_with: static_library(
    'framelane-kms', 'card.cpp', 'framebuffer.cpp', 'geometry.cpp', 'output.cpp', 'screen.cpp', 'trial.cpp',
    display_stage,
    include_directories: private_includes,
    dependencies: [fmt, libdrm],
    gnu_symbol_visibility: 'inlineshidden',
    pic: true,
  ),
)
