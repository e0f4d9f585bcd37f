// SPDX-License-Identifier: MIT
#pragma once

#include <framelane/share.h>

#include <condition_variable>
#include <map>

#include "frame/copier.h"
#include "frame/pool_reservation.h"
#include "frame/run_state.h"
#include "frame/stage_context.h"
#include "share/client.h"
#include "share/directory.h"
#include "share/poller.h"

namespace framelane::share {

/// What a pool that is made for publishing gives importers that come later.
BufferRequirements publishingNeeds();

/// Throws BadInput for a value that is out of range.
void checkOptions(const PublisherOptions& options);

/// The publisher's side of a stream. It owns no thread, and needs three: one that publishes, and one each
/// for serveConnections() and serveAdmissions(). A frame goes to its readers on the thread that finds it
/// ready; whatever is slow happens on the last, with no lock held.
class Server {
public:
    enum class Caller : uint8_t { Program, Stage };

    /// Takes the name, and listens. RunState::live stands for PublisherOptions::live. The references outlive
    /// it.
    Server(const std::string& stream, PublisherOptions options, const ShareOptions& place,
           StageContext& context, RunState& run);
    /// The services have returned.
    ~Server();

    /// How frames of these buffers will be published.
    static Route routeFor(const StreamConfig& config, const PublisherOptions& options);

    /// Tells subscribers what is coming, so that they can be admitted before the first frame.
    void expect(const StreamConfig& config);
    /// Waits for PublisherOptions::wait subscribers, or until the run is stopped. False if `stop` ended it.
    bool awaitAudience(const std::stop_token& stop);
    /// False if `stop` ended a wait. The frame is moved from only once it has been taken.
    bool publish(Frame&& frame, const std::stop_token& stop, Caller caller = Caller::Program);
    /// Waits until no frame is on its way to the readers. False if `stop` ended it.
    bool awaitDelivery(const std::stop_token& stop);
    /// Lets the editors finish, and gives up the name. Without `ended`, subscribers wait for its return.
    void close(bool ended, const std::stop_token& stop);

    void serveConnections(const Cancel& end) noexcept;
    void serveAdmissions(const Cancel& end) noexcept;

    /// Any thread may call it.
    StreamStatus status();

private:
    /// Whoever waits goes next, so that a flood of messages cannot keep a frame out.
    class FairMutex {
    public:
        void lock() {
            const std::lock_guard turn(turnstile_);
            mutex_.lock();
        }
        void unlock() { mutex_.unlock(); }

    private:
        std::mutex turnstile_;
        std::mutex mutex_;
    };

    /// Holds `mutex_`. Whenever it lets go, it does what must not be done under it.
    class Guard {
    public:
        explicit Guard(Server& server) : server_(server) { lock(); }
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
        ~Guard() {
            flush();
            server_.mutex_.unlock();
        }

        /// Runs `work` without the lock.
        template <class Work>
        void unlocked(Work&& work) {
            const std::unique_ptr<Guard, void (*)(Guard*)> relock(this, [](Guard* guard) { guard->lock(); });
            server_.mutex_.unlock();
            work();
        }
        /// False if `stop` ended the wait.
        template <class Condition>
        bool await(std::condition_variable_any& changed, const std::stop_token& stop, Condition condition) {
            flush();
            return changed.wait(server_.mutex_, stop, condition);
        }
        void flush() noexcept;

    private:
        void lock() { server_.mutex_.lock(); }

        Server& server_;
    };

    /// A frame on its way through the editors to the readers.
    struct Passage {
        static constexpr int64_t kEdited = INT64_MAX;

        Frame frame;
        Catalog::Entries entries;
        bool editable = false;
        int64_t bornNs = 0;
        int64_t nextPosition = INT64_MIN;  ///< The lowest that it has not been to.
        uint64_t editor = 0;               ///< The client that has it now.
        size_t cell = 0;
        bool lost = false;
        bool stranded = false;  ///< Its required editor can write only a copy, which the steward makes.
    };

    // server.cpp: frames.
    Copier makeCopier() const;
    void tell(const VideoFormat& format);
    void useSupply(std::shared_ptr<Supply> supply);
    bool awaitAudience(Guard& guard, const std::stop_token& stop);
    bool awaitPool(Guard& guard, const std::stop_token& stop);
    /// Empty if the frame can go as it is.
    std::string_view whyCopy(const Frame& frame, const Catalog::Entries& entries);
    Frame copy(Guard& guard, const Frame& frame, std::string_view reason, const std::stop_token& stop);
    void enter(Frame frame, const Catalog::Entries& entries);
    /// Moves every frame as far as it can go.
    void advance();
    /// The reader for which a frame must wait, if any.
    Client* laggard();
    bool deliver(const Passage& passage);
    void offerTo(Client& reader, const Passage& passage);
    /// For every reader, also one that is evicted and does not know it yet.
    void countMiss(bool evictedOnly);
    void awaitReturns(Guard& guard, const std::stop_token& stop);
    void drop(Frame& frame);
    void warn(std::string message) { warnings_.push_back(std::move(message)); }
    void fail(const std::exception& error);
    StreamStatus statusLocked();

    // server_editors.cpp
    bool hasEditors() const;
    /// Frames that may be among the editors at once.
    size_t lineCapacity() const;
    Client* editorAt(int64_t position);
    /// Offers it to its next editor, unless that is at `barrier` or beyond, where an earlier frame must go
    /// first.
    void route(Passage& passage, int64_t barrier);
    /// On the steward's thread.
    void copyStranded(Guard& guard);
    void takeBack(Client& editor, const Release& release);
    /// Sorts out the frames that an editor has when it goes.
    void recallFrom(Client& editor);
    void quarantine(const Client& editor);
    bool isTainted(const Catalog::Entry& entry);
    void renewWithout(const Catalog::Entry& entry);
    std::chrono::milliseconds deadlineFor(const Client& editor) const;
    /// Evicts whoever is late, and returns the time within which to call it again.
    std::optional<std::chrono::nanoseconds> expire();

    // server_connections.cpp
    Client* find(uint64_t id);
    void handle(const epoll_event& event);
    /// False if nobody was waiting.
    bool accept(bool forEditors);
    void makeRoom();
    void watchListeners(bool watch);
    /// Reads up to `limit` messages. It moves no frame: call advance() afterwards.
    void drain(Client& client, int limit = 2 * kMaxSubscriberHold);
    void receive(Client& client, std::span<const uint8_t> message);
    void greet(Client& client, std::span<const uint8_t> message);
    void claim(Client& client, const Claim& claim);
    void refuse(Client& client, const Error& reason);
    void evict(Client& client, const Error& reason);
    /// It gets no more frames.
    void dismiss(Client& client);
    void remove(Client& client);

    // server_admission.cpp
    int totalCost() const;
    Client* nextApplicant();
    void askSteward(bool& job);
    void cover(Guard& guard, int frames, const std::stop_token& stop);
    void reconcile(Guard& guard, const std::stop_token& stop);
    void admit(Guard& guard, uint64_t id, const std::stop_token& stop);
    void checkApplicant(const Client& client);
    bool editorNeedsRenewal(const Client& editor) const;
    /// The new generation is in use when it returns, and the lock has been held since the switch.
    std::function<void()> renew(Guard& guard);

    const std::string stream_;
    const PublisherOptions options_;
    StageContext& context_;
    RunState& run_;
    Copier copier_;              ///< For the thread that publishes.
    PoolReservation admission_;  ///< For serveAdmissions(), which is called the steward here.
    Poller poller_;
    PollFlag attention_;  ///< Has serveConnections() go round.

    FairMutex mutex_;  ///< For all that follows.
    std::condition_variable_any changed_;
    std::condition_variable_any stewardAsked_;
    Catalog catalog_;
    std::optional<Listener> listener_;  ///< Until it is closed.
    std::string directory_;
    std::optional<int64_t> deafUntilNs_ = 0;        ///< Until then, the listeners are not watched.
    std::vector<std::unique_ptr<Client>> clients_;  ///< Oldest first. Only serveConnections() erases.
    uint64_t lastClient_ = 0;
    Spent spent_;
    Spent abandoned_;  ///< By readers that hung up, perhaps after passing them on. For the steward.
    /// The same from relays, if the supply cannot spare buffers. They are kept out of use, the oldest first,
    /// until it has no others.
    Spent resting_;
    std::vector<std::string> warnings_;
    std::optional<Error> failure_;

    std::optional<VideoFormat> format_;
    std::string_view memory_;
    bool begun_ = false;  ///< The audience has been awaited.
    bool closing_ = false;
    std::vector<Passage> line_;  ///< Oldest first.
    std::optional<int64_t> blockedSinceNs_;
    bool copyingForEditors_ = false;
    std::unordered_set<uint64_t> suspects_;  ///< Buffers that an evicted editor had when it hung up.

    std::optional<std::shared_ptr<Supply>> supply_;  ///< Null for foreign frames.
    bool uncovered_ = false;  ///< The supply is new, and the steward has not seen to it.
    bool reconcileWanted_ = false;
    bool renewalWanted_ = false;
    bool copyWanted_ = false;
    int64_t renewAfterNs_ = 0;
    /// The catalog's generation that each supply's last renewal began. The keys are only compared.
    std::map<const Supply*, uint64_t> renewedAt_;

    uint64_t frames_ = 0;
    uint64_t generations_ = 0;
    uint64_t refusals_ = 0;
    uint64_t evictions_ = 0;
    Recent deliveries_;
    Recent latencies_;
};

}  // namespace framelane::share
