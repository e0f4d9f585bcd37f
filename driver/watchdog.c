// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Noticing engines that have failed or stalled, and cards that have gone. */

#include <linux/module.h>

#include "core.h"

#define FL_WATCHDOG_PERIOD	(HZ / 4)
/* PCIe gives a device one second to come back from a reset. */
#define FL_AER_TIMEOUT		(5 * HZ)

static unsigned int timeout_ms = 2000;
module_param(timeout_ms, uint, 0644);
MODULE_PARM_DESC(timeout_ms,
		 "Return a buffer as an error after this long with no frame (default 2000; 0: never)");

void fl_watchdog_arm(struct fl_card *card)
{
	queue_delayed_work(system_long_wq, &card->watchdog, FL_WATCHDOG_PERIOD);
}

static bool fl_is_overdue(const struct fl_channel *chan)
{
	unsigned int limit = READ_ONCE(timeout_ms);

	return limit && time_after(jiffies, READ_ONCE(chan->last_progress) +
					    msecs_to_jiffies(limit));
}

static bool fl_needs_restart(struct fl_channel *chan)
{
	/* The frames may be there, with only their interrupt missing. */
	if (chan->running && fl_is_overdue(chan))
		chan->engine->service(chan);

	if (!chan->running)
		return true;
	if (!fl_is_overdue(chan))
		return false;
	if (!fl_has_buffers(chan)) {
		chan->last_progress = jiffies;
		return false;
	}

	chan->counters.timeouts++;
	return true;
}

static bool fl_lacks_signal(struct fl_channel *chan)
{
	struct v4l2_dv_timings timings;

	return fl_has_timings(chan) &&
	       chan->card->board->query_timings(chan, &timings) == -ENOLINK;
}

static void fl_watch_channel(struct fl_channel *chan)
{
	struct fl_card *card = chan->card;
	bool excused, restart;
	u32 sequence;

	/* A cable that is out is no fault, and an event has told of it. */
	excused = fl_is_overdue(chan) && fl_lacks_signal(chan);

	spin_lock_irq(&card->slock);
	if (excused)
		chan->last_progress = jiffies;
	restart = fl_needs_restart(chan);
	sequence = chan->sequence;
	spin_unlock_irq(&card->slock);
	if (!restart || !fl_card_halt_channel(chan))
		return;

	spin_lock_irq(&card->slock);
	fl_stream_reclaim(chan);
	if (chan->sequence == sequence)
		fl_stream_report_loss(chan);
	fl_stream_run(chan, false);
	spin_unlock_irq(&card->slock);
}

static void fl_watch_card(struct fl_card *card)
{
	struct fl_channel *chan;

	fl_for_each_channel(chan, card)
		if (card->state == FL_CARD_UP && fl_is_live(chan))
			fl_watch_channel(chan);

	/* A card that has gone sends no interrupt to make us look at it. */
	if (card->state == FL_CARD_UP &&
	    (READ_ONCE(card->vanished) || !pci_device_is_present(card->pdev)))
		fl_card_fail(card, -ENODEV, NULL);
}

/* The PCI core may not tell a driver that it has failed to reset the link. */
static void fl_watch_aer(struct fl_card *card)
{
	if (time_after(jiffies, card->paused_at + FL_AER_TIMEOUT))
		fl_card_fail(card, -ETIMEDOUT, NULL);
	else
		fl_watchdog_arm(card);
}

static bool fl_is_in_use(struct fl_card *card)
{
	struct fl_channel *chan;

	fl_for_each_channel(chan, card)
		if (fl_is_live(chan) || chan->ancillary.streaming)
			return true;
	return false;
}

/* Wakes even those who wait with no buffer queued. */
static void fl_fail_queues(struct fl_card *card)
{
	struct fl_channel *chan;

	fl_for_each_channel(chan, card) {
		mutex_lock(&chan->lock);
		if (chan->kind != FL_AUDIO && READ_ONCE(chan->broken))
			vb2_queue_error(&chan->queue);
		if (chan->ancillary.streaming)
			vb2_queue_error(&chan->ancillary.queue);
		mutex_unlock(&chan->lock);
	}
}

void fl_watchdog(struct work_struct *work)
{
	struct fl_card *card = container_of(work, struct fl_card, watchdog.work);
	enum fl_card_state state;
	bool in_use;

	mutex_lock(&card->lock);
	if (card->state == FL_CARD_UP)
		fl_watch_card(card);
	else if (card->state == FL_CARD_PAUSED && card->awaits_aer)
		fl_watch_aer(card);
	state = card->state;
	in_use = fl_is_in_use(card);
	mutex_unlock(&card->lock);

	if (state == FL_CARD_GONE ||
	    (state == FL_CARD_STUCK && in_use && fl_card_recover(card)))
		fl_fail_queues(card);
	else if (in_use && state != FL_CARD_PAUSED)
		fl_watchdog_arm(card);
}
