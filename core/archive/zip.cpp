#include "core/archive/zip.h"

#include "core/archive/inflater.h"
#include "core/io/cursor.h"
#include "core/io/error.h"
#include "core/io/job.h"
#include "core/io/text.h"

#include <zip.h>

#include <algorithm>
#include <cstring>

namespace ingot::archive {
namespace {

/// What libzip reads through. No exception may cross it, so one waits here.
struct Stream {
    Cursor cursor;
    std::exception_ptr failure;
    zip_error_t error{};

    zip_int64_t serve(void* data, zip_uint64_t size, zip_source_cmd_t command) {
        switch (command) {
        case ZIP_SOURCE_SUPPORTS:
            return ZIP_SOURCE_SUPPORTS_SEEKABLE;
        case ZIP_SOURCE_STAT:
            static_cast<zip_stat_t*>(data)->size = cursor.bytes().size();
            static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
            return sizeof(zip_stat_t);
        case ZIP_SOURCE_READ: {
            const std::string_view bytes = cursor.take(std::min(size, cursor.left()));
            std::ranges::copy(bytes, static_cast<char*>(data));
            return std::ssize(bytes);
        }
        case ZIP_SOURCE_SEEK: {
            const zip_int64_t place =
                zip_source_seek_compute_offset(cursor.position(), cursor.bytes().size(), data, size, &error);
            cursor.seek(place < 0 ? 0 : static_cast<std::uint64_t>(place));
            return place < 0 ? -1 : 0;
        }
        case ZIP_SOURCE_TELL:
            return static_cast<zip_int64_t>(cursor.position());
        case ZIP_SOURCE_ERROR:
            return zip_error_to_data(&error, data, size);
        default:
            return 0;
        }
    }

    static zip_int64_t callback(void* handle, void* data, zip_uint64_t size, zip_source_cmd_t command) {
        Stream& stream = *static_cast<Stream*>(handle);
        try {
            return stream.serve(data, size, command);
        } catch (...) {
            stream.failure = std::current_exception();
            return -1;
        }
    }
};

class Directory {
public:
    explicit Directory(const InputFile& file) : file_(file), stream_{Cursor(file.bytes)}, inflater_(file.path) {
        zip_source_t* source = zip_source_function_create(Stream::callback, &stream_, nullptr);
        zip_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
        if (!zip_) {
            zip_source_free(source);
        }
    }

    std::vector<ZipMember> list() {
        require(zip_ != nullptr, "is a zip archive that lacks its end, as an unfinished download or save does");
        const auto count = static_cast<std::uint64_t>(zip_get_num_entries(zip_.get(), 0));
        if (count > mostZipMembers) {
            fail("holds more than {}, which is the limit", countOf(mostZipMembers, "file"));
        }
        std::vector<ZipMember> members;
        for (std::uint64_t index = 0; index < count; ++index) {
            Job::current().throwIfCancelled();
            if (ZipMember member = memberAt(index); !member.name.ends_with('/')) {
                members.push_back(std::move(member));
            }
        }
        return members;
    }

private:
    void require(bool isSound, std::string_view fault = "is a zip archive with a damaged list of contents") const {
        if (stream_.failure) {
            std::rethrow_exception(stream_.failure);
        }
        if (!isSound) {
            fail("{}; get the file again", fault);
        }
    }

    /// libzip does not say where a member's bytes lie, but shows it by reading the first.
    std::uint64_t startOf(std::uint64_t index) {
        const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
            zip_fopen_index(zip_.get(), index, ZIP_FL_COMPRESSED), zip_fclose);
        char first = 0;
        require(member != nullptr && zip_fread(member.get(), &first, 1) == 1);
        return stream_.cursor.position() - 1;
    }

    ZipMember memberAt(std::uint64_t index) {
        zip_stat_t entry;
        require(zip_stat_index(zip_.get(), index, ZIP_FL_ENC_RAW, &entry) == 0);
        const bool isDeflated = entry.comp_method == ZIP_CM_DEFLATE;
        if (entry.encryption_method != ZIP_EM_NONE || (entry.comp_method != ZIP_CM_STORE && !isDeflated)) {
            fail("holds {} encrypted, or compressed by another method than deflate; get the file as it was saved",
                 entry.name);
        }
        const std::uint64_t start = entry.comp_size == 0 ? 0 : startOf(index);
        require(entry.comp_size <= file_.bytes.size() - start);
        const Bytes stored = file_.bytes.slice(start, entry.comp_size);
        return {entry.name, isDeflated ? inflater_.inflated(entry.name, stored, entry.size, entry.crc) : stored};
    }

    const InputFile& file_;
    Stream stream_;
    Inflater inflater_;
    std::unique_ptr<zip_t, decltype(&zip_discard)> zip_{nullptr, zip_discard};
};

} // namespace

std::vector<ZipMember> listZip(const InputFile& file) {
    return Directory(file).list();
}

std::string_view firstZipName(std::string_view head) {
    constexpr std::size_t lengthAt = 26;
    constexpr std::size_t nameAt = 30;
    if (!head.starts_with(zipSignature) || head.size() < nameAt) {
        return {};
    }
    std::uint16_t length = 0;
    std::memcpy(&length, &head[lengthAt], sizeof(length));
    return head.substr(nameAt, length);
}

} // namespace ingot::archive
