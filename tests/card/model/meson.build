# scripts/card-vm needs the model, and none of what the tests need.
card_model = executable(
  'framelane-card-model',
  files(
    'audio.cpp',
    'bus.cpp',
    'card.cpp',
    'clip.cpp',
    'commands.cpp',
    'contiguous_card.cpp',
    'frame_store_card.cpp',
    'input.cpp',
    'main.cpp',
    'playout.cpp',
    'reference_card.cpp',
    'system.cpp',
    'vfio_user.cpp',
    'wire.cpp',
    'xdma.cpp',
    'xdma_cards.cpp',
  ),
  dependencies: fmt,
  build_by_default: false,
)

card_vm_targets = [card_model, framelane_cli, linked_modules]
foreach optional : ['framelaned', 'gst_plugin', 'python_package']
  card_vm_targets += get_variable(optional, [])
endforeach
alias_target('card-vm', card_vm_targets)
