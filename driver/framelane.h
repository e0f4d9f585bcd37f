/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The core's types, and the interface that boards and DMA engines implement.
 *
 * Locks, outermost first:
 *   fl_channel.lock	ioctls and the vb2 queues of one channel
 *   fl_card.recovery	resetting a card whose engine is stuck
 *   the lock of a channel's control handler
 *   fl_card.lock	starting and stopping engines, and bus mastering
 *   fl_card.slock	whatever the interrupt handler touches
 *   the lock of an ALSA stream
 */
#ifndef FRAMELANE_H
#define FRAMELANE_H

#include <linux/mutex.h>
#include <linux/pci.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>
#include <media/v4l2-ctrls.h>
#include <media/v4l2-dev.h>
#include <media/v4l2-device.h>
#include <media/videobuf2-dma-sg.h>
#include <media/videobuf2-v4l2.h>

#include "compat.h"
#include "framelane-uapi.h"

#define FL_MAX_CHANNELS		16
#define FL_MAX_INPUTS		8
#define FL_MAX_EDID_BLOCKS	4
#define FL_EDID_BLOCK_SIZE	128
#define FL_MIN_SIDE		16
#define FL_MAX_SIDE		8192
#define FL_MAX_CLOCK_HZ		200000000
#define FL_AUDIO_RATE		48000

/* A mode matches a standard within 1 part in this, as its 1000/1001 rate does. */
#define FL_CLOCK_TOLERANCE	200

/* The length of a frame that filled its buffer and had not yet ended. */
#define FL_FRAME_OVERFLOWED	U32_MAX

struct fl_audio;
struct fl_card;
struct fl_channel;

/**
 * enum fl_kind - what a channel carries
 * @FL_CAPTURE: video from the card. It has a video capture node.
 * @FL_PLAYOUT: video to the card. It has a video output node.
 * @FL_AUDIO: the audio of all capture channels, in packets of one size. To its
 *	engine, a packet is a frame of one row. A card has one at most.
 */
enum fl_kind {
	FL_CAPTURE,
	FL_PLAYOUT,
	FL_AUDIO,
};

/**
 * struct fl_buffer - memory for one frame
 * @vb: videobuf2's part, which an audio channel does not use
 * @sgt: where it is on the bus
 * @list: in &fl_channel.waiting or &fl_channel.active
 * @priv: the engine's, from &fl_engine.buf_init to &fl_engine.buf_cleanup
 */
struct fl_buffer {
	struct vb2_v4l2_buffer vb;
	struct sg_table *sgt;
	struct list_head list;
	void *priv;
};

/**
 * struct fl_frame - what the card knows of a frame
 * @number: its place among the frames on the wire since the channel was enabled
 * @bytes: how long it is, or %FL_FRAME_OVERFLOWED
 * @address: where it is in the card's memory, if the card has a frame store
 * @ticks: the card's clock when it began, if the board has &fl_board.read_clock
 * @has_timecode: whether @timecode is set
 * @timecode: the 64 bits of SMPTE ST 12-1, with the units of frames in bits 3:0
 */
struct fl_frame {
	u32 number;
	u32 bytes;
	u64 address;
	u32 ticks;
	bool has_timecode;
	u64 timecode;
};

/**
 * struct fl_engine - a way of moving frames between the card and memory
 * @contiguous: it needs each buffer in one piece on the bus
 * @granule: transfers are multiples of this many bytes, a power of two
 * @can_pad: rows that are whole granules can be laid at a wider stride
 * @buf_init: accept or refuse memory that is new to the queue. Optional; may sleep.
 * @buf_cleanup: undo @buf_init. Optional; may sleep.
 * @buf_finish: a good frame is about to be dequeued. Optional; may sleep.
 * @prepare: allocate what a stream needs. Optional; may sleep.
 * @unprepare: undo @prepare. Optional; may sleep.
 * @start: start an idle engine, and feed it. With `fresh`, the channel is
 *	about to be enabled and numbers its frames from 0.
 * @feed: a buffer has been added to &fl_channel.waiting
 * @service: the card has interrupted, perhaps for another channel
 * @halt: ask the engine to stop, without waiting. Also called when it is idle.
 * @is_idle: whether a halted engine has made its last access to memory
 * @reclaim: report finished frames and forget the rest. The engine is idle,
 *	or cut off from the bus.
 *
 * Those that may not sleep are called with &fl_card.slock held.
 */
struct fl_engine {
	bool contiguous;
	unsigned int granule;
	bool can_pad;

	int (*buf_init)(struct fl_channel *chan, struct fl_buffer *buf);
	void (*buf_cleanup)(struct fl_channel *chan, struct fl_buffer *buf);
	void (*buf_finish)(struct fl_channel *chan, struct fl_buffer *buf);
	int (*prepare)(struct fl_channel *chan);
	void (*unprepare)(struct fl_channel *chan);

	void (*start)(struct fl_channel *chan, bool fresh);
	void (*feed)(struct fl_channel *chan);
	void (*service)(struct fl_channel *chan);
	void (*halt)(struct fl_channel *chan);
	bool (*is_idle)(struct fl_channel *chan);
	void (*reclaim)(struct fl_channel *chan);
};

/**
 * struct fl_format - a pixel format
 * @fourcc: its code
 * @group_pixels: a row is a whole number of groups of this many pixels
 * @group_bytes: the size of a group
 * @width_step: 2 where neighbours share their chroma, and otherwise 1
 * @height_step: 2 where a chroma plane of half the height follows the luma
 * @rgb: it is not YCbCr
 * @description: for a format that the kernel may not know
 */
struct fl_format {
	u32 fourcc;
	u8 group_pixels;
	u8 group_bytes;
	u8 width_step;
	u8 height_step;
	bool rgb;
	const char *description;
};

#define FL_FORMAT_UYVY	{ V4L2_PIX_FMT_UYVY, 2, 4, 2, 1 }
#define FL_FORMAT_YUYV	{ V4L2_PIX_FMT_YUYV, 2, 4, 2, 1 }
#define FL_FORMAT_NV12	{ V4L2_PIX_FMT_NV12, 2, 2, 2, 2 }
#define FL_FORMAT_RGB24	{ V4L2_PIX_FMT_RGB24, 1, 3, 1, 1, true }
#define FL_FORMAT_BGRX	{ V4L2_PIX_FMT_XBGR32, 1, 4, 1, 1, true }
#define FL_FORMAT_GREY	{ V4L2_PIX_FMT_GREY, 1, 1, 1, 1 }
#define FL_FORMAT_Y210	{ V4L2_PIX_FMT_Y210, 2, 8, 2, 1, false, "10-bit YUYV Packed" }
#define FL_FORMAT_V210	{ FL_PIX_FMT_V210, 48, 128, 2, 1, false, "10-bit YUV 4:2:2 (v210)" }

/**
 * struct fl_colour - what a signal says of its colour. Zero says nothing.
 * @colorspace: its primaries, which also imply its matrix
 * @xfer_func: its transfer function, unless @hlg is set
 * @quantization: its range
 * @hlg: the transfer function is hybrid log-gamma, which V4L2 cannot name
 */
struct fl_colour {
	enum v4l2_colorspace colorspace;
	enum v4l2_xfer_func xfer_func;
	enum v4l2_quantization quantization;
	bool hlg;
};

/**
 * struct fl_input - a connector that a capture channel can be switched to
 * @name: shown to users
 * @edid_blocks: how long an EDID it can hold, up to %FL_MAX_EDID_BLOCKS
 */
struct fl_input {
	const char *name;
	unsigned int edid_blocks;
};

/**
 * struct fl_samples - the audio in a packet, at %FL_AUDIO_RATE
 * @channel: the &fl_channel.index of the capture channel that it came from
 * @position: how many sample frames that channel had before these
 * @ticks: the card's clock at the first of them
 * @frames: how many there are
 * @data: &fl_board.audio_channels samples for each, aligned to the top bit
 */
struct fl_samples {
	unsigned int channel;
	u32 position;
	u32 ticks;
	unsigned int frames;
	const __le32 *data;
};

/**
 * struct fl_board - a kind of card. All but the first two are optional.
 * @name: shown to users; up to 15 characters
 * @probe: map the registers with device-managed calls, call fl_set_dma_bits(),
 *	and add the channels. Bus mastering is off. May sleep.
 * @remove: undo @probe. No other operation follows, the registers are still
 *	mapped, and the card may be absent. May sleep.
 * @set_irqs: route every interrupt to vector 0 and enable it, or disable all.
 *	The card may have been reset since the last call.
 * @irq: handle interrupts that are not an engine's
 * @enable: let frames of &fl_channel.pix flow through a channel of any kind,
 *	or stop them and discard what is on its way
 * @get_frame: describe a packet, which is a frame that the card has kept; they
 *	count from 0 since @enable. A stream engine asks when the packet has
 *	arrived. A memory-mapped engine asks beforehand, and takes false to mean
 *	"not yet": the board must interrupt when that changes. For playout, give
 *	the address at which to put this packet, and the number and time at
 *	which the one before it went on air.
 * @put_frame: a memory-mapped engine has finished with a packet's memory
 * @clock_hz: the rate of the card's clock, up to %FL_MAX_CLOCK_HZ
 * @read_clock: the low 32 bits of that clock
 * @formats: the pixel formats, with the default first. Without a list, the
 *	card is taken to pass on any of the FL_FORMAT_ macros' formats.
 * @num_formats: how many
 * @timings_cap: the video modes of a card that detects them. Without it, the
 *	size of a frame comes from S_FMT.
 * @query_timings: the mode at the input, or -ENOLINK. May sleep.
 * @query_colour: the colour that the input signals. Without it, colour comes
 *	from S_FMT. May sleep.
 * @inputs: the connectors of each capture channel
 * @num_inputs: how many, up to %FL_MAX_INPUTS
 * @select_input: switch to &fl_channel.input. May sleep.
 * @set_edid: load an input's EDID and raise hot-plug detect, or with no blocks
 *	lower it. May sleep.
 * @add_controls: add V4L2 controls to &fl_channel.controls. The core sets them
 *	again after a reset. May sleep.
 * @enable_ancillary: keep ancillary packets and interrupt for each frame's,
 *	numbering the frames from 0, or stop. It is independent of @enable.
 * @get_ancillary: find the oldest frame still kept that is numbered
 *	&fl_frame.number or later, and set its number and ticks. Unless `to` is
 *	NULL, fill that metadata buffer. Return false if there is no such frame.
 * @audio_channels: how many samples a frame of audio has, at least 2
 * @audio_packet_bytes: the size of every packet of an %FL_AUDIO channel
 * @parse_audio: find the samples in such a packet
 *
 * Those that may not sleep are called with &fl_card.slock held.
 */
struct fl_board {
	const char *name;
	int (*probe)(struct fl_card *card);
	void (*remove)(struct fl_card *card);
	void (*set_irqs)(struct fl_card *card, bool on);
	void (*irq)(struct fl_card *card);

	void (*enable)(struct fl_channel *chan, bool on);
	bool (*get_frame)(struct fl_channel *chan, u32 packet,
			  struct fl_frame *frame);
	void (*put_frame)(struct fl_channel *chan, u32 packet);
	u32 clock_hz;
	u32 (*read_clock)(struct fl_card *card);

	const struct fl_format *formats;
	unsigned int num_formats;
	const struct v4l2_dv_timings_cap *timings_cap;
	int (*query_timings)(struct fl_channel *chan,
			     struct v4l2_dv_timings *timings);
	void (*query_colour)(struct fl_channel *chan, struct fl_colour *colour);

	const struct fl_input *inputs;
	unsigned int num_inputs;
	void (*select_input)(struct fl_channel *chan);
	void (*set_edid)(struct fl_channel *chan, unsigned int input,
			 const u8 *edid, unsigned int blocks);
	void (*add_controls)(struct fl_channel *chan);

	void (*enable_ancillary)(struct fl_channel *chan, bool on);
	bool (*get_ancillary)(struct fl_channel *chan, struct fl_frame *frame,
			      struct fl_anc_header *to);

	unsigned int audio_channels;
	unsigned int audio_packet_bytes;
	void (*parse_audio)(const void *packet, struct fl_samples *samples);
};

/**
 * struct fl_counters - what debugfs shows of a channel, since it was bound
 * @frames: good frames returned
 * @dropped: sequence numbers skipped
 * @drained: frames that the engine took and that got no buffer of their own
 * @short_frames: buffers flagged because their frame ended early
 * @long_frames: buffers flagged because it did not end in time
 * @restarts: times that the engine was halted to line buffers up with frames
 * @timeouts: times that no frame came
 * @engine_errors: faults that the engine reported
 * @buffers: that exist now
 * @buffers_prepared: times that memory new to the queue was accepted
 * @buffers_refused: times that it was not
 * @descriptors: that the buffer accepted last needs
 * @copied_bytes: by the CPU, for user pointers that are not aligned
 */
struct fl_counters {
	u64 frames;
	u64 dropped;
	u64 drained;
	u64 short_frames;
	u64 long_frames;
	u64 restarts;
	u64 timeouts;
	u64 engine_errors;
	u64 buffers;
	u64 buffers_prepared;
	u64 buffers_refused;
	u64 descriptors;
	u64 copied_bytes;
};

/**
 * struct fl_ancillary - the metadata node of a capture channel
 * @vdev: the node
 * @queue: its buffers
 * @waiting: those that are queued. This and the rest are under &fl_card.slock.
 * @streaming: between STREAMON and STREAMOFF
 * @number: the next frame to ask the board for
 * @sequence: the sequence number of that frame
 */
struct fl_ancillary {
	struct video_device vdev;
	struct vb2_queue queue;
	struct list_head waiting;
	bool streaming;
	u32 number;
	u32 sequence;
};

/**
 * struct fl_edid - what an input tells its source
 * @blocks: how much of @data is set
 * @data: as the user gave it
 */
struct fl_edid {
	unsigned int blocks;
	u8 data[FL_MAX_EDID_BLOCKS * FL_EDID_BLOCK_SIZE];
};

/**
 * struct fl_channel - one stream, its DMA engine and its nodes
 * @card: the owner
 * @link: in &fl_card.channels
 * @kind: what it carries
 * @index: its place among the card's channels of that kind
 * @engine: its DMA engine
 * @priv: the engine's
 * @lock: serialises ioctls
 * @vdev: the video node
 * @queue: its buffers
 * @mem_ops: their allocator
 * @controls: its controls
 * @ancillary: the metadata node, if the board has ancillary packets
 * @input: the connector in use. This and @edids are written under &fl_card.lock too.
 * @edids: of each connector
 * @hlg: playout is to signal hybrid log-gamma
 * @timings: the mode that was set, if the board has modes
 * @interval: the time of a frame, if it is known
 * @pix: the format. It is fixed while the queue has buffers, like the next two.
 * @row_bytes: of a row as the card sends it, with no padding
 * @rows: in all planes together
 * @waiting: buffers that the engine has not been given. This and all that
 *	follows is under &fl_card.slock.
 * @active: buffers that the engine may be using
 * @streaming: between STREAMON and STREAMOFF. Written under &fl_card.lock too.
 * @broken: the stream has been ended by a fault of the card. Likewise.
 * @running: the engine may be fed
 * @sequence: the sequence number that follows the last one given out
 * @first_sequence: that of the card's frame 0
 * @last_progress: when a buffer was last returned, or began to wait, in jiffies
 * @counters: for debugfs
 */
struct fl_channel {
	struct fl_card *card;
	struct list_head link;
	enum fl_kind kind;
	unsigned int index;
	const struct fl_engine *engine;
	void *priv;

	struct mutex lock; /* see the top of this file */
	struct video_device vdev;
	struct vb2_queue queue;
	struct vb2_mem_ops mem_ops;
	struct v4l2_ctrl_handler controls;
	struct fl_ancillary ancillary;
	unsigned int input;
	struct fl_edid edids[FL_MAX_INPUTS];
	bool hlg;
	struct v4l2_dv_timings timings;
	struct v4l2_fract interval;
	struct v4l2_pix_format pix;
	u32 row_bytes;
	u32 rows;

	struct list_head waiting;
	struct list_head active;
	bool streaming;
	bool broken;
	bool running;
	u32 sequence;
	u32 first_sequence;
	unsigned long last_progress;
	struct fl_counters counters;
};

/**
 * enum fl_card_state - the card masters the bus in the first of these only
 * @FL_CARD_UP: working
 * @FL_CARD_PAUSED: being probed, suspended or reset; streams will go on
 * @FL_CARD_STUCK: an engine would not go idle; streams will go on after a reset
 * @FL_CARD_GONE: it does not answer, or the driver has let go of it
 */
enum fl_card_state {
	FL_CARD_UP,
	FL_CARD_PAUSED,
	FL_CARD_STUCK,
	FL_CARD_GONE,
};

/**
 * struct fl_clock - a moment that is known on the card's clock and on the host's
 * @ticks: the card's time
 * @ns: CLOCK_MONOTONIC, or 0 if there is no such moment yet
 * @error_ns: how far the two may be apart
 * @checked_ns: when the card's clock was last read
 */
struct fl_clock {
	u32 ticks;
	u64 ns;
	u64 error_ns;
	u64 checked_ns;
};

/**
 * struct fl_card - a PCI function. It lives until its last node is closed.
 * @pdev: the function
 * @board: its kind
 * @regs: the board's own registers, if it has any
 * @priv: the board's
 * @engine_priv: the engines'
 * @translated: an IOMMU gives it any buffer in one piece
 * @may_bounce: the kernel would bounce memory that the card cannot reach
 * @config: its configuration space, as it was when it was bound
 * @v4l2_dev: holds the reference count
 * @fops: of its nodes, which keep the board's module loaded while they are open
 * @audio: its sound card, if it has an %FL_AUDIO channel
 * @debugfs: its folder
 * @watchdog: runs while any channel streams
 * @poll: services the engines in place of an interrupt
 * @recovery: lets one thread at a time reset a stuck card
 * @lock: serialises changes of @state, and of what the engines are doing
 * @retired: the driver has let go of it for good. Under @lock.
 * @awaits_aer: it was last paused by a PCIe error. Under @lock, like the next.
 * @paused_at: when that was, in jiffies
 * @slock: guards the engines and the channels' buffers
 * @state: written under both locks
 * @vanished: a register has read all ones. Under @slock.
 * @clock: under @slock
 * @interrupts: a counter, under @slock
 * @channels: in the order in which they were added. It is fixed after probing.
 */
struct fl_card {
	struct pci_dev *pdev;
	const struct fl_board *board;
	void __iomem *regs;
	void *priv;
	void *engine_priv;
	bool translated;
	bool may_bounce;
	struct pci_saved_state *config;

	struct v4l2_device v4l2_dev;
	struct v4l2_file_operations fops;
	struct fl_audio *audio;
	struct dentry *debugfs;
	struct delayed_work watchdog;
	struct delayed_work poll;

	struct mutex recovery; /* see the top of this file */
	struct mutex lock; /* likewise */
	bool retired;
	bool awaits_aer;
	unsigned long paused_at;
	spinlock_t slock; /* likewise */
	enum fl_card_state state;
	bool vanished;
	struct fl_clock clock;
	u64 interrupts;

	struct list_head channels;
};

#define fl_for_each_channel(chan, card) \
	list_for_each_entry(chan, &(card)->channels, link)

static inline struct fl_channel *fl_control_channel(struct v4l2_ctrl *ctrl)
{
	return container_of(ctrl->handler, struct fl_channel, controls);
}

static inline struct fl_buffer *to_fl_buffer(struct vb2_buffer *vb)
{
	return container_of(to_vb2_v4l2_buffer(vb), struct fl_buffer, vb);
}

/* How many bytes cross the bus for a frame. */
static inline u32 fl_frame_bytes(const struct fl_channel *chan)
{
	return chan->row_bytes * chan->rows;
}

/* For a board's struct pci_driver. */
int fl_pci_probe(struct pci_dev *pdev, const struct fl_board *board);
void fl_pci_remove(struct pci_dev *pdev);
void fl_pci_shutdown(struct pci_dev *pdev);
extern const struct pci_error_handlers fl_error_handlers;
extern const struct dev_pm_ops fl_pm_ops;

#define FL_PCI_DRIVER_OPS				\
	.remove = fl_pci_remove,			\
	.shutdown = fl_pci_shutdown,			\
	.err_handler = &fl_error_handlers,		\
	.driver.pm = pm_sleep_ptr(&fl_pm_ops)

/* For &fl_board.probe. */
void __iomem *fl_map_bar(struct fl_card *card, int bar, resource_size_t size);
int fl_set_dma_bits(struct fl_card *card, unsigned int bits);
struct fl_channel *fl_add_channel(struct fl_card *card, enum fl_kind kind,
				  const struct fl_engine *engine);

/* For boards and engines, with fl_card.slock held. */
bool fl_read_status(struct fl_card *card, void __iomem *reg, u32 *value);
struct fl_buffer *fl_take_buffer(struct fl_channel *chan);
void fl_untake_buffers(struct fl_channel *chan);
void fl_frame_done(struct fl_channel *chan, struct fl_buffer *buf,
		   const struct fl_frame *frame);
void fl_engine_failed(struct fl_channel *chan, u32 status);
void fl_poll_soon(struct fl_card *card);
void fl_source_changed(struct fl_channel *chan);

#endif
