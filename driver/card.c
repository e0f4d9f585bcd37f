// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What a card's channels share: its interrupt, bus mastering, and resets.
 *
 * One rule shapes this file: a buffer leaves fl_channel.active only when its
 * engine has finished with it, is idle, or has lost the bus. And the card gets
 * the bus back only when every engine is idle, for a stuck one still holds the
 * addresses of pages that have since been freed.
 */

#include <linux/iopoll.h>

#include "core.h"

/* An engine stops after the transfer in hand, which can take a frame's time. */
#define FL_IDLE_TIMEOUT_US	USEC_PER_SEC
#define FL_IDLE_POLL_US		1000

/**
 * fl_read_status() - read a register that never holds all ones
 * @card: the card
 * @reg: the register
 * @value: set to what was read
 *
 * Return: false if the card is gone. The core then ends its streams.
 */
bool fl_read_status(struct fl_card *card, void __iomem *reg, u32 *value)
{
	lockdep_assert_held(&card->slock);

	*value = card->vanished ? U32_MAX : readl(reg);
	if (*value != U32_MAX)
		return true;

	if (!card->vanished && card->state == FL_CARD_UP)
		mod_delayed_work(system_long_wq, &card->watchdog, 0);
	card->vanished = true;
	return false;
}
EXPORT_SYMBOL_GPL(fl_read_status);

static void fl_service(struct fl_card *card)
{
	struct fl_channel *chan;

	fl_for_each_channel(chan, card) {
		fl_ancillary_collect(chan);
		if (chan->running)
			chan->engine->service(chan);
	}
}

irqreturn_t fl_card_irq(int irq, void *data)
{
	struct fl_card *card = data;

	spin_lock(&card->slock);
	card->interrupts++;
	if (card->state == FL_CARD_UP) {
		if (card->board->irq)
			card->board->irq(card);
		fl_service(card);
	}
	spin_unlock(&card->slock);

	return IRQ_HANDLED;
}

/**
 * fl_poll_soon() - service the engines at the next tick, with or without an interrupt
 * @card: the card
 */
void fl_poll_soon(struct fl_card *card)
{
	queue_delayed_work(system_highpri_wq, &card->poll, 1);
}
EXPORT_SYMBOL_GPL(fl_poll_soon);

static void fl_poll(struct work_struct *work)
{
	struct fl_card *card = container_of(work, struct fl_card, poll.work);

	spin_lock_irq(&card->slock);
	if (card->state == FL_CARD_UP)
		fl_service(card);
	spin_unlock_irq(&card->slock);
}

/*
 * Returns 0 when the engines are idle, -EBUSY, or -ENODEV. It looks at all but
 * `except`, or at `only` if that is given.
 */
static int fl_check_idle(struct fl_card *card, struct fl_channel *only,
			 struct fl_channel *except)
{
	struct fl_channel *chan;
	int ret = 0;

	spin_lock_irq(&card->slock);
	fl_for_each_channel(chan, card)
		if (chan != except && (!only || chan == only) &&
		    !chan->engine->is_idle(chan))
			ret = -EBUSY;
	if (card->vanished)
		ret = -ENODEV;
	spin_unlock_irq(&card->slock);

	return ret;
}

/* Halts one engine or all, and waits for them; the rest is as above. */
static int fl_halt(struct fl_card *card, struct fl_channel *only,
		   struct fl_channel *except)
{
	struct fl_channel *chan;
	int ret;

	lockdep_assert_held(&card->lock);

	spin_lock_irq(&card->slock);
	fl_for_each_channel(chan, card) {
		if (only && chan != only)
			continue;
		chan->running = false;
		chan->engine->halt(chan);
	}
	spin_unlock_irq(&card->slock);

	read_poll_timeout(fl_check_idle, ret, ret != -EBUSY, FL_IDLE_POLL_US,
			  FL_IDLE_TIMEOUT_US, false, card, only, except);
	return ret;
}

/* Whatever the engines do, the card cannot touch memory after this. */
static void fl_leave_bus(struct fl_card *card, struct fl_channel *stuck)
{
	struct fl_channel *chan;
	u16 command;

	if (card->state != FL_CARD_UP)
		return;

	/* Those that can finish must, or they would need a reset as well. */
	fl_halt(card, NULL, stuck);

	pci_clear_master(card->pdev);
	/* The answer to a read cannot overtake the card's earlier writes. */
	pci_read_config_word(card->pdev, PCI_COMMAND, &command);

	spin_lock_irq(&card->slock);
	if (card->board->set_irqs)
		card->board->set_irqs(card, false);
	fl_for_each_channel(chan, card) {
		if (fl_is_live(chan))
			fl_stream_reclaim(chan);
		fl_stream_enable(chan, false);
		fl_ancillary_enable(chan, false);
	}
	card->state = FL_CARD_PAUSED;
	spin_unlock_irq(&card->slock);
}

static int fl_join_bus(struct fl_card *card)
{
	struct fl_channel *chan;
	int ret;

	spin_lock_irq(&card->slock);
	card->vanished = false;
	card->clock = (struct fl_clock) { };
	spin_unlock_irq(&card->slock);

	ret = fl_halt(card, NULL, NULL);
	if (ret)
		return ret;

	pci_set_master(card->pdev);

	spin_lock_irq(&card->slock);
	card->state = FL_CARD_UP;
	if (card->board->set_irqs)
		card->board->set_irqs(card, true);
	fl_for_each_channel(chan, card) {
		fl_ancillary_enable(chan, true);
		fl_stream_enable(chan, false);
		if (fl_is_live(chan))
			fl_stream_run(chan, true);
	}
	spin_unlock_irq(&card->slock);

	return 0;
}

/* Takes the card off the bus, and tells each stream that it will have a gap. */
static void fl_interrupt_streams(struct fl_card *card, enum fl_card_state state,
				 struct fl_channel *stuck)
{
	struct fl_channel *chan;

	fl_leave_bus(card, stuck);

	spin_lock_irq(&card->slock);
	card->state = state;
	fl_for_each_channel(chan, card)
		if (fl_is_live(chan))
			fl_stream_report_loss(chan);
	spin_unlock_irq(&card->slock);
}

static void fl_end_streams(struct fl_card *card, enum fl_card_state state)
{
	struct fl_channel *chan;

	fl_leave_bus(card, NULL);

	spin_lock_irq(&card->slock);
	card->state = state;
	fl_for_each_channel(chan, card) {
		if (!fl_is_live(chan))
			continue;
		chan->broken = true;
		fl_stream_return_waiting(chan, VB2_BUF_STATE_ERROR);
	}
	spin_unlock_irq(&card->slock);
}

/*
 * Takes an error of fl_halt() or -ETIMEDOUT for a link that stays down, and the
 * channel that is to blame if one is known.
 */
void fl_card_fail(struct fl_card *card, int error, struct fl_channel *stuck)
{
	if (error != -EBUSY) {
		fl_end_streams(card, FL_CARD_GONE);
		pci_err(card->pdev, "the card is gone: %s\n",
			error == -ENODEV ? "it reads all ones" :
					   "it has not recovered from a PCIe error");
	} else {
		fl_interrupt_streams(card, FL_CARD_STUCK, stuck);
		pci_err(card->pdev,
			"a DMA engine will not stop; the card is off the bus until it has been reset\n");
	}
	mod_delayed_work(system_long_wq, &card->watchdog, 0);
}

/* Returns false if the engine would not stop. The card is then off the bus. */
bool fl_card_halt_channel(struct fl_channel *chan)
{
	int ret = fl_halt(chan->card, chan, NULL);

	if (ret)
		fl_card_fail(chan->card, ret, chan);
	return !ret;
}

/* Stops all DMA, and keeps the buffers for fl_card_resume(). */
void fl_card_pause(struct fl_card *card, bool after_error)
{
	mutex_lock(&card->lock);
	if (after_error && card->state == FL_CARD_UP) {
		fl_interrupt_streams(card, FL_CARD_PAUSED, NULL);
	} else if (!card->retired) {
		fl_leave_bus(card, NULL);
		spin_lock_irq(&card->slock);
		card->state = FL_CARD_PAUSED;
		spin_unlock_irq(&card->slock);
	}

	card->awaits_aer = after_error;
	card->paused_at = jiffies;
	if (after_error)
		fl_watchdog_arm(card);
	mutex_unlock(&card->lock);
}

/* The caller holds the device's lock, as does whoever retires the card. */
void fl_card_resume(struct fl_card *card)
{
	struct fl_channel *chan;
	int ret;

	if (card->retired)
		return;

	fl_for_each_channel(chan, card)
		fl_settings_restore(chan);

	mutex_lock(&card->lock);
	ret = card->state == FL_CARD_UP ? 0 : fl_join_bus(card);
	if (ret)
		fl_card_fail(card, ret, NULL);
	mutex_unlock(&card->lock);
}

/* No register is touched after this. */
void fl_card_retire(struct fl_card *card)
{
	mutex_lock(&card->lock);
	card->retired = true;
	fl_end_streams(card, FL_CARD_GONE);
	mutex_unlock(&card->lock);
}

/*
 * Gets a stuck card going again. Returns -EIO, having ended its streams, if
 * that is impossible. If the device is locked, the watchdog tries again later.
 */
int fl_card_recover(struct fl_card *card)
{
	bool stuck;
	int ret = 0;

	mutex_lock(&card->recovery);

	/* The engine may have finished by now. If not, only a reset ends it. */
	mutex_lock(&card->lock);
	stuck = card->state == FL_CARD_STUCK &&
		(fl_check_idle(card, NULL, NULL) || fl_join_bus(card));
	mutex_unlock(&card->lock);

	/*
	 * This calls fl_card_pause() and fl_card_resume(). It must only try,
	 * as unbinding holds the device's lock while it waits for our caller.
	 */
	if (stuck && pci_try_reset_function(card->pdev) != -EAGAIN) {
		mutex_lock(&card->lock);
		if (card->state == FL_CARD_STUCK) {
			pci_err(card->pdev, "cannot reset the card\n");
			fl_end_streams(card, FL_CARD_STUCK);
			ret = -EIO;
		}
		mutex_unlock(&card->lock);
	}

	mutex_unlock(&card->recovery);
	return ret;
}

void fl_card_init(struct fl_card *card)
{
	mutex_init(&card->recovery);
	mutex_init(&card->lock);
	spin_lock_init(&card->slock);
	INIT_LIST_HEAD(&card->channels);
	INIT_DELAYED_WORK(&card->watchdog, fl_watchdog);
	INIT_DELAYED_WORK(&card->poll, fl_poll);
	card->state = FL_CARD_PAUSED;
}
