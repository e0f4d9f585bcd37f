// SPDX-License-Identifier: MIT
// What the cards that are built around XDMA share.
#pragma once

#include "card.h"
#include "xdma.h"

namespace framelane::card {

class XdmaCard : public Card {
public:
    /// With no `memoryBytes`, the engines are streams, and input n feeds engine n.
    XdmaCard(const Identity& identity, const CardOptions& options, unsigned engines, size_t memoryBytes = 0);

    void stall(unsigned channel, bool on) override { engine(channel).stall(on); }
    void failNextFetch(unsigned channel) override { engine(channel).failNextFetch(); }
    void muteIdleEvent(unsigned channel, bool on) override { engine(channel).muteIdleEvent(on); }
    bool busy() const override { return xdma_.busy(); }
    Statistics statistics(unsigned channel) override;

protected:
    XdmaEngine& engine(unsigned channel);
    uint32_t read(unsigned bar, uint32_t offset) override;
    void write(unsigned bar, uint32_t offset, uint32_t value) override;
    void resetLogic() override { xdma_.reset(); }
    void runLogic() override;

    Xdma xdma_;

private:
    unsigned xdmaBar_;
};

}  // namespace framelane::card
