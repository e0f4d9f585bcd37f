// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What a video node has beside its format: inputs, EDIDs, colour and controls. */

#include "core.h"

static struct fl_colour fl_wire_colour(struct fl_channel *chan)
{
	struct fl_card *card = chan->card;
	struct fl_colour colour = { };

	mutex_lock(&card->lock);
	if (card->state == FL_CARD_UP || card->state == FL_CARD_STUCK)
		card->board->query_colour(chan, &colour);
	mutex_unlock(&card->lock);

	return colour;
}

/* Replaces the colour that is usual for a format with what the signal says. */
void fl_apply_wire_colour(struct fl_channel *chan, struct v4l2_pix_format *pix)
{
	struct fl_colour colour;

	if (!fl_has_wire_colour(chan))
		return;

	colour = fl_wire_colour(chan);
	if (colour.colorspace)
		pix->colorspace = colour.colorspace;
	pix->xfer_func = colour.hlg ? V4L2_XFER_FUNC_709 : colour.xfer_func;
	pix->quantization = colour.quantization;
}

int fl_enum_input(struct file *file, void *fh, struct v4l2_input *input)
{
	struct fl_channel *chan = video_drvdata(file);
	const struct fl_board *board = chan->card->board;
	struct v4l2_dv_timings timings;
	int ret;

	if (input->index >= max(board->num_inputs, 1U))
		return -EINVAL;

	input->type = V4L2_INPUT_TYPE_CAMERA;
	if (board->num_inputs)
		strscpy(input->name, board->inputs[input->index].name,
			sizeof(input->name));
	else
		snprintf(input->name, sizeof(input->name), "Input %u", chan->index);
	if (!fl_has_timings(chan))
		return 0;

	input->capabilities = V4L2_IN_CAP_DV_TIMINGS;
	ret = input->index == chan->input ? fl_timings_detect(chan, &timings) : 0;
	if (ret)
		input->status = ret == -ERANGE ? V4L2_IN_ST_NO_SYNC :
						 V4L2_IN_ST_NO_SIGNAL;
	return 0;
}

int fl_g_input(struct file *file, void *fh, unsigned int *index)
{
	struct fl_channel *chan = video_drvdata(file);

	*index = chan->input;
	return 0;
}

int fl_s_input(struct file *file, void *fh, unsigned int index)
{
	struct fl_channel *chan = video_drvdata(file);
	struct fl_card *card = chan->card;

	if (index == chan->input)
		return 0;
	if (index >= card->board->num_inputs)
		return -EINVAL;
	if (vb2_is_busy(&chan->queue))
		return -EBUSY;

	mutex_lock(&card->lock);
	WRITE_ONCE(chan->input, index);
	if (card->state != FL_CARD_GONE)
		card->board->select_input(chan);
	mutex_unlock(&card->lock);
	return 0;
}

static unsigned int fl_edid_capacity(struct fl_channel *chan, unsigned int input)
{
	const struct fl_board *board = chan->card->board;

	if (input >= board->num_inputs)
		return 0;
	return min_t(unsigned int, board->inputs[input].edid_blocks, FL_MAX_EDID_BLOCKS);
}

int fl_g_edid(struct file *file, void *fh, struct v4l2_edid *edid)
{
	struct fl_channel *chan = video_drvdata(file);
	const struct fl_edid *stored;

	memset(edid->reserved, 0, sizeof(edid->reserved));
	if (!fl_edid_capacity(chan, edid->pad))
		return -EINVAL;

	stored = &chan->edids[edid->pad];
	if (!edid->start_block && !edid->blocks) {
		edid->blocks = stored->blocks;
		return 0;
	}
	if (!stored->blocks)
		return -ENODATA;
	if (edid->start_block >= stored->blocks)
		return -EINVAL;

	edid->blocks = min(edid->blocks, stored->blocks - edid->start_block);
	memcpy(edid->edid, stored->data + edid->start_block * FL_EDID_BLOCK_SIZE,
	       edid->blocks * FL_EDID_BLOCK_SIZE);
	return 0;
}

static void fl_load_edid(struct fl_channel *chan, unsigned int input)
{
	chan->card->board->set_edid(chan, input, chan->edids[input].data,
				    chan->edids[input].blocks);
}

int fl_s_edid(struct file *file, void *fh, struct v4l2_edid *edid)
{
	struct fl_channel *chan = video_drvdata(file);
	unsigned int capacity = fl_edid_capacity(chan, edid->pad);
	struct fl_card *card = chan->card;

	memset(edid->reserved, 0, sizeof(edid->reserved));
	if (!capacity || edid->start_block)
		return -EINVAL;
	if (edid->blocks > capacity) {
		edid->blocks = capacity;
		return -E2BIG;
	}

	mutex_lock(&card->lock);
	chan->edids[edid->pad].blocks = edid->blocks;
	if (edid->blocks)
		memcpy(chan->edids[edid->pad].data, edid->edid,
		       edid->blocks * FL_EDID_BLOCK_SIZE);
	if (card->state != FL_CARD_GONE)
		fl_load_edid(chan, edid->pad);
	mutex_unlock(&card->lock);
	return 0;
}

static int fl_g_hlg(struct v4l2_ctrl *ctrl)
{
	ctrl->val = fl_wire_colour(fl_control_channel(ctrl)).hlg;
	return 0;
}

static int fl_s_hlg(struct v4l2_ctrl *ctrl)
{
	WRITE_ONCE(fl_control_channel(ctrl)->hlg, ctrl->val);
	return 0;
}

static const struct v4l2_ctrl_ops fl_hlg_ops = {
	.g_volatile_ctrl = fl_g_hlg,
	.s_ctrl = fl_s_hlg,
};

int fl_settings_init(struct fl_channel *chan)
{
	struct v4l2_ctrl_config hlg = {
		.ops = &fl_hlg_ops,
		.id = FL_CID_HLG,
		.name = "Hybrid Log-Gamma",
		.type = V4L2_CTRL_TYPE_BOOLEAN,
		.max = 1,
		.step = 1,
	};
	const struct fl_board *board = chan->card->board;

	v4l2_ctrl_handler_init(&chan->controls, 4);
	if (chan->kind == FL_CAPTURE)
		hlg.flags = V4L2_CTRL_FLAG_READ_ONLY | V4L2_CTRL_FLAG_VOLATILE;
	if (chan->kind == FL_PLAYOUT || fl_has_wire_colour(chan))
		v4l2_ctrl_new_custom(&chan->controls, &hlg, NULL);
	if (board->add_controls)
		board->add_controls(chan);

	if (!list_empty(&chan->controls.ctrls))
		chan->vdev.ctrl_handler = &chan->controls;
	return chan->controls.error;
}

/* Writes the settings to a card that may have been reset. */
void fl_settings_restore(struct fl_channel *chan)
{
	struct fl_card *card = chan->card;
	unsigned int i;

	v4l2_ctrl_handler_setup(chan->vdev.ctrl_handler);
	if (chan->kind != FL_CAPTURE)
		return;

	mutex_lock(&card->lock);
	if (card->board->select_input)
		card->board->select_input(chan);
	for (i = 0; i < card->board->num_inputs; i++)
		if (fl_edid_capacity(chan, i))
			fl_load_edid(chan, i);
	mutex_unlock(&card->lock);
}
