// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Embedded audio: a sound card with a capture device for each capture channel.
 *
 * The packets of all of them arrive on one channel, in buffers that never leave
 * the driver. The interrupt handler copies the samples that were asked for into
 * ALSA's ring, so the card never has the address of anything that a user can free.
 */

#include <linux/dma-mapping.h>
#include <linux/math64.h>
#include <sound/core.h>
#include <sound/initval.h>
#include <sound/pcm.h>

#include "core.h"

#define FL_AUDIO_PACKETS	32

/* The ring takes a whole packet at once, so it must hold a few. */
#define FL_AUDIO_MIN_RING	(FL_AUDIO_RATE / 25)

struct fl_audio_packet {
	struct fl_buffer buf;
	struct sg_table sgt;
	struct scatterlist sg;
	void *data;
};

/**
 * struct fl_pcm - a capture device. All but the first are under its stream's lock.
 * @substream: set while it is open, under &fl_card.slock
 * @written: where the next frame goes in the ring
 * @synced: @position is known
 * @position: of the frame that the card should send next
 */
struct fl_pcm {
	struct snd_pcm_substream *substream;
	snd_pcm_uframes_t written;
	bool synced;
	u32 position;
};

/**
 * struct fl_audio - the sound card
 * @chan: the channel that carries its packets
 * @sound: ALSA's part
 * @users: how many devices are open, under the lock of @chan
 * @unplugged: the channel cannot be started any more. Likewise.
 * @pcms: in the order of the capture channels
 * @num_packets: how many of @packets the engine has accepted
 * @packets: the buffers of @chan
 */
struct fl_audio {
	struct fl_channel *chan;
	struct snd_card *sound;
	unsigned int users;
	bool unplugged;
	struct fl_pcm pcms[FL_MAX_CHANNELS];
	unsigned int num_packets;
	struct fl_audio_packet packets[FL_AUDIO_PACKETS];
};

static struct fl_pcm *fl_pcm_of(struct snd_pcm_substream *substream)
{
	struct fl_audio *audio = snd_pcm_substream_chip(substream);

	return &audio->pcms[substream->pcm->device];
}

static void fl_copy_frames(struct snd_pcm_runtime *runtime, snd_pcm_uframes_t at,
			   const __le32 *from, unsigned int stride,
			   unsigned int frames)
{
	void *to = runtime->dma_area + frames_to_bytes(runtime, at);
	__le16 *narrow = to;
	__le32 *wide = to;
	unsigned int i;

	for (; frames; frames--, from += stride) {
		for (i = 0; i < runtime->channels; i++) {
			if (runtime->format == SNDRV_PCM_FORMAT_S16_LE)
				*narrow++ = cpu_to_le16(le32_to_cpu(from[i]) >> 16);
			else
				*wide++ = from[i];
		}
	}
}

/*
 * The pointer moves only at the end of a period, which is also when ALSA takes its
 * timestamp. The delay is set to the time since that frame was on the wire, so a
 * user's usual sum of timestamp and delay gives the time by the card's clock.
 */
static void fl_pcm_write(struct fl_pcm *pcm, const struct fl_samples *samples,
			 unsigned int stride, u64 start_ns)
{
	struct snd_pcm_substream *substream = pcm->substream;
	struct snd_pcm_runtime *runtime = substream->runtime;
	unsigned int done = 0;

	if (pcm->synced && samples->position != pcm->position) {
		snd_pcm_stop(substream, SNDRV_PCM_STATE_XRUN);
		return;
	}
	pcm->synced = true;
	pcm->position = samples->position + samples->frames;

	while (done < samples->frames && snd_pcm_running(substream)) {
		unsigned int room = runtime->period_size - pcm->written % runtime->period_size;
		unsigned int count = min(room, samples->frames - done);
		s64 age;

		fl_copy_frames(runtime, pcm->written, samples->data + done * stride,
			       stride, count);
		pcm->written = (pcm->written + count) % runtime->buffer_size;
		done += count;
		if (count < room)
			break;

		age = mul_u64_u32_div(ktime_get_ns() - start_ns, FL_AUDIO_RATE,
				      NSEC_PER_SEC);
		runtime->delay = max_t(s64, age - done, 0);
		snd_pcm_period_elapsed_under_stream_lock(substream);
	}
}

void fl_audio_deliver(struct fl_card *card, struct fl_buffer *buf)
{
	struct fl_audio_packet *packet = container_of(buf, struct fl_audio_packet, buf);
	struct fl_samples samples;
	unsigned long flags;
	struct fl_pcm *pcm;
	u64 start_ns;

	card->board->parse_audio(packet->data, &samples);
	if (samples.channel >= FL_MAX_CHANNELS)
		return;

	pcm = &card->audio->pcms[samples.channel];
	if (!pcm->substream)
		return;

	start_ns = fl_clock_to_ns(card, samples.ticks);
	if (!card->board->read_clock)
		start_ns -= div_u64((u64)samples.frames * NSEC_PER_SEC, FL_AUDIO_RATE);

	snd_pcm_stream_lock_irqsave(pcm->substream, flags);
	if (snd_pcm_running(pcm->substream))
		fl_pcm_write(pcm, &samples, card->board->audio_channels, start_ns);
	snd_pcm_stream_unlock_irqrestore(pcm->substream, flags);
}

void fl_audio_overrun(struct fl_card *card)
{
	unsigned int i;

	for (i = 0; i < FL_MAX_CHANNELS; i++)
		if (card->audio->pcms[i].substream)
			snd_pcm_stop_xrun(card->audio->pcms[i].substream);
}

static void fl_pcm_set_open(struct snd_pcm_substream *substream, bool open)
{
	struct fl_audio *audio = snd_pcm_substream_chip(substream);
	struct fl_channel *chan = audio->chan;

	mutex_lock(&chan->lock);
	spin_lock_irq(&chan->card->slock);
	fl_pcm_of(substream)->substream = open ? substream : NULL;
	spin_unlock_irq(&chan->card->slock);

	audio->users += open ? 1 : -1;
	if (!audio->users && chan->streaming)
		fl_stream_stop(chan);
	mutex_unlock(&chan->lock);
}

static int fl_pcm_open(struct snd_pcm_substream *substream)
{
	struct fl_audio *audio = snd_pcm_substream_chip(substream);
	struct snd_pcm_runtime *runtime = substream->runtime;
	struct fl_card *card = audio->chan->card;
	int ret;

	if (READ_ONCE(card->state) == FL_CARD_GONE)
		return -ENODEV;

	runtime->hw = (struct snd_pcm_hardware) {
		.info = SNDRV_PCM_INFO_INTERLEAVED | SNDRV_PCM_INFO_BATCH |
			SNDRV_PCM_INFO_MMAP | SNDRV_PCM_INFO_MMAP_VALID |
			SNDRV_PCM_INFO_BLOCK_TRANSFER,
		.formats = SNDRV_PCM_FMTBIT_S16_LE | SNDRV_PCM_FMTBIT_S32_LE,
		.rates = SNDRV_PCM_RATE_48000,
		.rate_min = FL_AUDIO_RATE,
		.rate_max = FL_AUDIO_RATE,
		.channels_min = 2,
		.channels_max = card->board->audio_channels,
		.buffer_bytes_max = SZ_4M,
		.period_bytes_min = 256,
		.period_bytes_max = SZ_1M,
		.periods_min = 2,
		.periods_max = 1024,
	};
	ret = snd_pcm_hw_constraint_integer(runtime, SNDRV_PCM_HW_PARAM_PERIODS);
	if (ret >= 0)
		ret = snd_pcm_hw_constraint_minmax(runtime, SNDRV_PCM_HW_PARAM_BUFFER_SIZE,
						   FL_AUDIO_MIN_RING, UINT_MAX);
	/* Programs that take the longest period on offer would wait seconds for it. */
	if (ret >= 0)
		ret = snd_pcm_hw_constraint_minmax(runtime, SNDRV_PCM_HW_PARAM_PERIOD_SIZE,
						   FL_AUDIO_RATE / 200, FL_AUDIO_RATE / 4);
	if (ret < 0)
		return ret;

	fl_pcm_set_open(substream, true);
	return 0;
}

static int fl_pcm_close(struct snd_pcm_substream *substream)
{
	fl_pcm_set_open(substream, false);
	return 0;
}

/* Starting the channel may sleep, so it runs from here until the last close. */
static int fl_pcm_prepare(struct snd_pcm_substream *substream)
{
	struct fl_audio *audio = snd_pcm_substream_chip(substream);
	struct fl_pcm *pcm = fl_pcm_of(substream);
	struct fl_channel *chan = audio->chan;
	int ret = 0;

	pcm->written = 0;
	pcm->synced = false;
	substream->runtime->delay = 0;

	mutex_lock(&chan->lock);
	if (READ_ONCE(chan->broken))
		fl_stream_stop(chan);
	if (!chan->streaming)
		ret = audio->unplugged ? -ENODEV : fl_stream_start(chan);
	mutex_unlock(&chan->lock);

	return ret;
}

/* fl_audio_deliver() goes by the stream's state. */
static int fl_pcm_trigger(struct snd_pcm_substream *substream, int command)
{
	return 0;
}

static snd_pcm_uframes_t fl_pcm_pointer(struct snd_pcm_substream *substream)
{
	return rounddown(fl_pcm_of(substream)->written, substream->runtime->period_size);
}

static const struct snd_pcm_ops fl_pcm_ops = {
	.open = fl_pcm_open,
	.close = fl_pcm_close,
	.prepare = fl_pcm_prepare,
	.trigger = fl_pcm_trigger,
	.pointer = fl_pcm_pointer,
};

static int fl_audio_add_packet(struct fl_audio *audio)
{
	struct fl_audio_packet *packet = &audio->packets[audio->num_packets];
	struct fl_channel *chan = audio->chan;
	u32 size = ALIGN(fl_frame_bytes(chan), chan->engine->granule);
	dma_addr_t addr;
	int ret;

	packet->data = dmam_alloc_coherent(&chan->card->pdev->dev, size, &addr,
					   GFP_KERNEL);
	if (!packet->data)
		return -ENOMEM;

	sg_init_table(&packet->sg, 1);
	sg_dma_address(&packet->sg) = addr;
	sg_dma_len(&packet->sg) = size;
	packet->sgt = (struct sg_table) { .sgl = &packet->sg, .nents = 1 };
	packet->buf.sgt = &packet->sgt;

	ret = chan->engine->buf_init ? chan->engine->buf_init(chan, &packet->buf) : 0;
	if (ret)
		return ret;

	list_add_tail(&packet->buf.list, &chan->waiting);
	audio->num_packets++;
	return 0;
}

static int fl_audio_add_pcm(struct fl_audio *audio, struct fl_channel *capture)
{
	struct snd_pcm *pcm;
	int ret;

	ret = snd_pcm_new(audio->sound, capture->vdev.name, capture->index, 0, 1, &pcm);
	if (ret)
		return ret;

	strscpy(pcm->name, capture->vdev.name, sizeof(pcm->name));
	pcm->private_data = audio;
	snd_pcm_set_ops(pcm, SNDRV_PCM_STREAM_CAPTURE, &fl_pcm_ops);
	return snd_pcm_set_managed_buffer_all(pcm, SNDRV_DMA_TYPE_VMALLOC, NULL, 0, 0);
}

static void fl_audio_release(struct snd_card *sound)
{
	struct fl_card *card = sound->private_data;

	v4l2_device_put(&card->v4l2_dev);
}

/* fl_audio_unregister() undoes this, even if it fails. */
int fl_audio_register(struct fl_channel *chan)
{
	struct fl_card *card = chan->card;
	struct device *dev = &card->pdev->dev;
	struct fl_channel *capture;
	struct fl_audio *audio;
	struct snd_card *sound;
	int ret;

	audio = kzalloc(sizeof(*audio), GFP_KERNEL);
	if (!audio)
		return -ENOMEM;

	audio->chan = chan;
	card->audio = audio;
	chan->row_bytes = card->board->audio_packet_bytes;
	chan->pix.bytesperline = chan->row_bytes;
	chan->rows = 1;

	/* The index leaves card 0 to a sound card that can play. */
	ret = snd_card_new(dev, -2, "Framelane", dev->driver->owner, 0, &sound);
	if (ret)
		return ret;

	audio->sound = sound;
	v4l2_device_get(&card->v4l2_dev);
	sound->private_data = card;
	sound->private_free = fl_audio_release;
	strscpy(sound->driver, KBUILD_MODNAME, sizeof(sound->driver));
	snprintf(sound->shortname, sizeof(sound->shortname), "Framelane %s",
		 card->board->name);
	snprintf(sound->longname, sizeof(sound->longname), "%s at %s",
		 sound->shortname, pci_name(card->pdev));

	while (!ret && audio->num_packets < FL_AUDIO_PACKETS)
		ret = fl_audio_add_packet(audio);
	fl_for_each_channel(capture, card)
		if (!ret && capture->kind == FL_CAPTURE)
			ret = fl_audio_add_pcm(audio, capture);

	return ret ?: snd_card_register(sound);
}

void fl_audio_unregister(struct fl_card *card)
{
	struct fl_audio *audio = card->audio;
	struct fl_channel *chan;
	unsigned int i;

	if (!audio || !audio->sound)
		return;

	chan = audio->chan;
	snd_card_disconnect(audio->sound);

	mutex_lock(&chan->lock);
	audio->unplugged = true;
	if (chan->streaming)
		fl_stream_stop(chan);
	mutex_unlock(&chan->lock);

	for (i = 0; chan->engine->buf_cleanup && i < audio->num_packets; i++)
		chan->engine->buf_cleanup(chan, &audio->packets[i].buf);
	snd_card_free_when_closed(audio->sound);
}
