#include "core/archive/inflater.h"

#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/scratch.h"
#include "core/io/spool_file.h"

#include <zlib.h>

#include <algorithm>
#include <mutex>

namespace ingot::archive {

/// One spool for each thread that unpacks at the same time, since one for each member would use up the descriptors.
class SpoolPool {
public:
    explicit SpoolPool(fs::path archive) : archive_(std::move(archive)) {}

    [[nodiscard]] const fs::path& archive() const { return archive_; }

    std::shared_ptr<SpoolFile> take() {
        const std::scoped_lock lock(mutex_);
        if (idle_.empty()) {
            return std::make_shared<SpoolFile>(archive_);
        }
        std::shared_ptr<SpoolFile> spool = std::move(idle_.back());
        idle_.pop_back();
        return spool;
    }

    void giveBack(std::shared_ptr<SpoolFile> spool) {
        const std::scoped_lock lock(mutex_);
        idle_.push_back(std::move(spool));
    }

private:
    fs::path archive_;
    std::mutex mutex_;
    std::vector<std::shared_ptr<SpoolFile>> idle_;
};

namespace {

class Decoder {
public:
    explicit Decoder(const Bytes& deflated, std::size_t step) : deflated_(deflated), input_(step) {
        if (inflateInit2(&stream_, -MAX_WBITS) != Z_OK) {
            throw std::bad_alloc();
        }
    }
    ~Decoder() { inflateEnd(&stream_); }
    Decoder(const Decoder&) = delete;
    Decoder& operator=(const Decoder&) = delete;

    /// Whether the stream had that much more.
    bool fill(std::span<std::byte> out) {
        stream_.next_out = reinterpret_cast<Bytef*>(out.data());
        stream_.avail_out = static_cast<uInt>(out.size());
        for (int status = Z_OK; status == Z_OK && stream_.avail_out > 0; status = inflate(&stream_, Z_NO_FLUSH)) {
            if (stream_.avail_in == 0) {
                const auto next = input_.span().first(std::min<std::uint64_t>(input_.size(), deflated_.size() - read_));
                deflated_.read(read_, next);
                read_ += next.size();
                stream_.next_in = reinterpret_cast<Bytef*>(next.data());
                stream_.avail_in = static_cast<uInt>(next.size());
            }
        }
        crc_ = crc32(crc_, reinterpret_cast<const Bytef*>(out.data()), static_cast<uInt>(out.size()));
        return stream_.avail_out == 0;
    }

    [[nodiscard]] uLong crc() const { return crc_; }

private:
    const Bytes& deflated_;
    Scratch<std::byte> input_;
    z_stream stream_{};
    std::uint64_t read_ = 0;
    uLong crc_ = 0;
};

class InflatedSource final : public ByteSource {
public:
    InflatedSource(std::shared_ptr<SpoolPool> spools, std::string name, Bytes deflated, std::uint64_t size,
                   std::uint32_t crc)
        : spools_(std::move(spools)), name_(std::move(name)), deflated_(std::move(deflated)), size_(size), crc_(crc) {}

    [[nodiscard]] std::uint64_t size() const override { return size_; }
    /// Threads that shared a member would only wait for the one that unpacks it.
    [[nodiscard]] std::uint64_t grain() const override { return std::max(size_, defaultGrain); }

    void read(std::uint64_t offset, std::span<std::byte> out) const override {
        if (offset + out.size() <= headSize) {
            readHead(offset, out);
            return;
        }
        const auto [spool, start] = spooled();
        spool->read(start + offset, out);
    }

private:
    /// Enough for the header of an array.
    static constexpr std::size_t headSize = 4096;

    void require(bool isSound) const {
        if (!isSound) {
            fail("{}: its member {} is damaged; get the file again", spools_->archive().string(), name_);
        }
    }

    void readHead(std::uint64_t offset, std::span<std::byte> out) const {
        const Scratch<std::byte> head(std::min<std::uint64_t>(size_, headSize));
        Decoder decoder(deflated_, headSize);
        require(decoder.fill(head.span()) && (head.size() < size_ || decoder.crc() == crc_));
        std::ranges::copy(head.span().subspan(offset, out.size()), out.begin());
    }

    std::pair<const SpoolFile*, std::uint64_t> spooled() const {
        const std::scoped_lock lock(mutex_);
        if (!spool_) {
            const std::shared_ptr<SpoolFile> spool = spools_->take();
            start_ = spool->size();
            spool->requireRoomFor(start_ + size_);
            Decoder decoder(deflated_, defaultGrain);
            const Scratch<std::byte> buffer(defaultGrain);
            for (std::uint64_t done = 0; done < size_; done += buffer.size()) {
                Job::current().throwIfCancelled();
                const auto part = buffer.span().first(std::min<std::uint64_t>(buffer.size(), size_ - done));
                require(decoder.fill(part));
                spool->append(part);
            }
            require(decoder.crc() == crc_);
            spools_->giveBack(spool);
            spool_ = spool;
        }
        return {spool_.get(), start_};
    }

    std::shared_ptr<SpoolPool> spools_;
    std::string name_;
    Bytes deflated_;
    std::uint64_t size_;
    std::uint32_t crc_;
    mutable std::mutex mutex_;
    mutable std::shared_ptr<const SpoolFile> spool_;
    mutable std::uint64_t start_ = 0;
};

} // namespace

Inflater::Inflater(const fs::path& archive) : spools_(std::make_shared<SpoolPool>(archive)) {}

Bytes Inflater::inflated(std::string name, const Bytes& deflated, std::uint64_t size, std::uint32_t crc) const {
    constexpr std::uint64_t highestRatio = 1032; // Of the method itself.
    if (size / highestRatio > deflated.size()) {
        fail("gives its member {} a size that it cannot have; get the file again", name);
    }
    return Bytes(std::make_shared<InflatedSource>(spools_, std::move(name), deflated, size, crc));
}

} // namespace ingot::archive
