// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counters, in framelane/<PCI address>/. No address of memory is shown. */

#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "core.h"

static struct dentry *fl_debugfs_root;

static int fl_card_show(struct seq_file *s, void *unused)
{
	static const char *const states[] = {
		[FL_CARD_UP] = "up",
		[FL_CARD_PAUSED] = "paused",
		[FL_CARD_STUCK] = "stuck",
		[FL_CARD_GONE] = "gone",
	};
	struct fl_card *card = s->private;
	enum fl_card_state state;
	u64 interrupts;

	spin_lock_irq(&card->slock);
	state = card->state;
	interrupts = card->interrupts;
	spin_unlock_irq(&card->slock);

	seq_printf(s, "board %s\n", card->board->name);
	seq_printf(s, "state %s\n", states[state]);
	seq_printf(s, "may_bounce %d\n", card->may_bounce);
	seq_printf(s, "interrupts %llu\n", interrupts);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(fl_card);

static int fl_channel_show(struct seq_file *s, void *unused)
{
	struct fl_channel *chan = s->private;
	struct fl_counters c;

	spin_lock_irq(&chan->card->slock);
	c = chan->counters;
	spin_unlock_irq(&chan->card->slock);

	seq_printf(s, "frames %llu\n", c.frames);
	seq_printf(s, "dropped %llu\n", c.dropped);
	seq_printf(s, "drained %llu\n", c.drained);
	seq_printf(s, "short_frames %llu\n", c.short_frames);
	seq_printf(s, "long_frames %llu\n", c.long_frames);
	seq_printf(s, "restarts %llu\n", c.restarts);
	seq_printf(s, "timeouts %llu\n", c.timeouts);
	seq_printf(s, "engine_errors %llu\n", c.engine_errors);
	seq_printf(s, "buffers %llu\n", c.buffers);
	seq_printf(s, "buffers_prepared %llu\n", c.buffers_prepared);
	seq_printf(s, "buffers_refused %llu\n", c.buffers_refused);
	seq_printf(s, "descriptors %llu\n", c.descriptors);
	seq_printf(s, "copied_bytes %llu\n", c.copied_bytes);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(fl_channel);

void fl_debugfs_add(struct fl_card *card)
{
	struct fl_channel *chan;
	char name[24];

	card->debugfs = debugfs_create_dir(pci_name(card->pdev), fl_debugfs_root);
	debugfs_create_file("card", 0444, card->debugfs, card, &fl_card_fops);
	fl_for_each_channel(chan, card) {
		snprintf(name, sizeof(name), "%s%u", fl_kind_name(chan), chan->index);
		debugfs_create_file(name, 0444, card->debugfs, chan,
				    &fl_channel_fops);
	}
}

void fl_debugfs_remove(struct fl_card *card)
{
	debugfs_remove(card->debugfs);
}

void fl_debugfs_init(void)
{
	fl_debugfs_root = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void fl_debugfs_exit(void)
{
	debugfs_remove(fl_debugfs_root);
}
