// SPDX-License-Identifier: MIT
#include "credentials.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <ctime>

#include "kept_files.h"
#include "listener.h"
#include "system.h"

namespace framelane::view {
namespace {

constexpr size_t kShortestToken = 16;
constexpr size_t kLongestToken = 256;
constexpr time_t kDaySeconds = 86400;
/// Apple's systems refuse a certificate that is valid for more than 825 days.
constexpr time_t kValidSeconds = 820 * kDaySeconds;

using Sha256 = std::array<uint8_t, 32>;

void checkTls(int code) {
    if (code < 0)
        throw Error(ErrorCode::Failed, std::string("GnuTLS has failed: ") + gnutls_strerror(code));
}

/// Owns a GnuTLS object.
template <class Object>
std::shared_ptr<Object> makeTlsObject(int (*create)(Object**), void (*destroy)(Object*)) {
    Object* object = nullptr;
    checkTls(create(&object));
    return {object, destroy};
}

/// GnuTLS takes its inputs by a pointer that is not const, and does not write to them.
gnutls_datum_t datumOf(const void* data, size_t size) {
    return {static_cast<uint8_t*>(const_cast<void*>(data)), unsigned(size)};
}

/// Returns what `produce` puts into a datum that GnuTLS allocates.
template <class Produce>
std::string producedText(Produce produce) {
    gnutls_datum_t datum{};
    checkTls(produce(&datum));
    const std::unique_ptr<void, gnutls_free_function> owner(datum.data, gnutls_free);
    return {datum.data, datum.data + datum.size};
}

/// Empty if the two can be used together.
std::string whyUnusable(const TlsIdentity& identity) {
    const auto credentials =
        makeTlsObject(gnutls_certificate_allocate_credentials, gnutls_certificate_free_credentials);
    const gnutls_datum_t certificate = datumOf(identity.certificate.data(), identity.certificate.size());
    const gnutls_datum_t key = datumOf(identity.key.data(), identity.key.size());
    const int code =
        gnutls_certificate_set_x509_key_mem(credentials.get(), &certificate, &key, GNUTLS_X509_FMT_PEM);
    return code < 0 ? gnutls_strerror(code) : "";
}

auto parseCertificate(const std::string& pem) {
    auto certificate = makeTlsObject(gnutls_x509_crt_init, gnutls_x509_crt_deinit);
    const gnutls_datum_t datum = datumOf(pem.data(), pem.size());
    checkTls(gnutls_x509_crt_import(certificate.get(), &datum, GNUTLS_X509_FMT_PEM));
    return certificate;
}

std::string makePrivateKey() {
    const auto key = makeTlsObject(gnutls_x509_privkey_init, gnutls_x509_privkey_deinit);
    checkTls(gnutls_x509_privkey_generate(key.get(), GNUTLS_PK_ECDSA,
                                          GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0));
    return producedText([&](gnutls_datum_t* pem) {
        return gnutls_x509_privkey_export2(key.get(), GNUTLS_X509_FMT_PEM, pem);
    });
}

/// Names this host in every way that a client is likely to.
void setSubject(gnutls_x509_crt_t certificate) {
    std::array<char, HOST_NAME_MAX + 1> buffer{};
    gethostname(buffer.data(), buffer.size() - 1);
    const std::string host = buffer[0] ? buffer.data() : "localhost";
    checkTls(gnutls_x509_crt_set_dn_by_oid(certificate, GNUTLS_OID_X520_COMMON_NAME, 0, host.data(),
                                           unsigned(host.size())));
    const auto addName = [&](gnutls_x509_subject_alt_name_t type, const void* name, size_t size) {
        checkTls(gnutls_x509_crt_set_subject_alt_name(certificate, type, name, unsigned(size),
                                                      GNUTLS_FSAN_APPEND));
    };
    for (const std::string& name : {host, host + ".local", std::string("localhost")})
        addName(GNUTLS_SAN_DNSNAME, name.data(), name.size());
    std::vector<std::string> addresses = externalAddresses(true);
    addresses.insert(addresses.end(), {"127.0.0.1", "::1"});
    for (const std::string& address : addresses) {
        in6_addr bytes{};
        if (inet_pton(AF_INET, address.c_str(), &bytes) == 1)
            addName(GNUTLS_SAN_IPADDRESS, &bytes, sizeof(in_addr));
        else if (inet_pton(AF_INET6, address.c_str(), &bytes) == 1)
            addName(GNUTLS_SAN_IPADDRESS, &bytes, sizeof bytes);
    }
}

std::string makeCertificate(const std::string& keyPem, const std::filesystem::path& keyPath) {
    const auto key = makeTlsObject(gnutls_x509_privkey_init, gnutls_x509_privkey_deinit);
    const gnutls_datum_t datum = datumOf(keyPem.data(), keyPem.size());
    if (gnutls_x509_privkey_import(key.get(), &datum, GNUTLS_X509_FMT_PEM) < 0)
        throw Error(ErrorCode::BadInput, "'" + keyPath.string() + "' is not a private key",
                    "remove it, and a new one is made");
    const auto owner = makeTlsObject(gnutls_x509_crt_init, gnutls_x509_crt_deinit);
    gnutls_x509_crt_t certificate = owner.get();
    const std::string serial = randomText().substr(0, 16);
    const time_t now = std::time(nullptr);
    checkTls(gnutls_x509_crt_set_version(certificate, 3));
    checkTls(gnutls_x509_crt_set_serial(certificate, serial.data(), serial.size()));
    // A client's clock may be behind ours.
    checkTls(gnutls_x509_crt_set_activation_time(certificate, std::max<time_t>(now - kDaySeconds, 0)));
    checkTls(gnutls_x509_crt_set_expiration_time(certificate, now + kValidSeconds));
    checkTls(gnutls_x509_crt_set_key(certificate, key.get()));
    checkTls(gnutls_x509_crt_set_basic_constraints(certificate, 0, -1));
    checkTls(gnutls_x509_crt_set_key_usage(certificate, GNUTLS_KEY_DIGITAL_SIGNATURE));
    checkTls(gnutls_x509_crt_set_key_purpose_oid(certificate, GNUTLS_KP_TLS_WWW_SERVER, 0));
    setSubject(certificate);
    checkTls(gnutls_x509_crt_sign2(certificate, certificate, key.get(), GNUTLS_DIG_SHA256, 0));
    return producedText(
        [&](gnutls_datum_t* pem) { return gnutls_x509_crt_export2(certificate, GNUTLS_X509_FMT_PEM, pem); });
}

}  // namespace

std::string randomText() {
    std::array<uint8_t, 16> bytes{};
    checkTls(gnutls_rnd(GNUTLS_RND_KEY, bytes.data(), bytes.size()));
    return fmt::format("{:02x}", fmt::join(bytes, ""));
}

std::string loadToken(const std::string& path) {
    const std::string remedy = "give a token-file in a folder that you can write to";
    const std::filesystem::path file =
        path.empty() ? stateFolder(remedy) / "view-token" : std::filesystem::path(path);
    std::string token = keptFile(file, remedy, [] { return randomText() + "\n"; });
    // These need no escaping in a URL.
    constexpr const char* kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.~";
    if (token.size() < kShortestToken || token.size() > kLongestToken ||
        token.find_first_not_of(kAllowed) != std::string::npos)
        throw Error(ErrorCode::BadInput,
                    fmt::format("the token in '{}' is not {} to {} of the ASCII letters, digits and -_.~",
                                file.string(), kShortestToken, kLongestToken),
                    "save it as plain UTF-8 text; or remove the file, and a random token is made");
    return token;
}

bool sameToken(std::string_view given, std::string_view token) {
    return given.size() == token.size() && gnutls_memcmp(given.data(), token.data(), token.size()) == 0;
}

TlsIdentity TlsIdentity::load(const std::string& certificatePath, const std::string& keyPath) {
    const std::string remedy =
        "give a PEM file with the chain and its unencrypted key, or give that key's own file as private-key";
    TlsIdentity identity{.certificate = readSmallFile(certificatePath, remedy)};
    identity.key = keyPath.empty() ? identity.certificate : readSmallFile(keyPath, remedy);
    const std::string cause = identity.key.find("PRIVATE KEY-----") == std::string::npos
                                  ? "there is no private key"
                                  : whyUnusable(identity);
    if (!cause.empty())
        throw Error(ErrorCode::BadInput, "cannot use the certificate '" + certificatePath + "': " + cause,
                    remedy);
    return identity;
}

TlsIdentity TlsIdentity::selfSigned() {
    const std::string remedy = "set XDG_STATE_HOME to a folder that you can write to, or give a certificate";
    const std::filesystem::path folder = stateFolder(remedy);
    const std::filesystem::path keyPath = folder / "view-key.pem";
    TlsIdentity identity{.key = keptFile(keyPath, remedy, makePrivateKey)};
    identity.certificate = keptFile(
        folder / "view-certificate.pem", remedy, [&] { return makeCertificate(identity.key, keyPath); },
        [&](const std::string& kept) {
            return !whyUnusable({kept, identity.key}).empty() ||
                   gnutls_x509_crt_get_expiration_time(parseCertificate(kept).get()) <
                       std::time(nullptr) + 30 * kDaySeconds;
        });
    return identity;
}

std::string TlsIdentity::fingerprint() const {
    Sha256 digest{};
    size_t size = digest.size();
    checkTls(gnutls_x509_crt_get_fingerprint(parseCertificate(certificate).get(), GNUTLS_DIG_SHA256,
                                             digest.data(), &size));
    return fmt::format("{:02X}", fmt::join(digest, ":"));
}

std::string base64Digest(std::string_view text) {
    Sha256 digest{};
    checkTls(gnutls_hash_fast(GNUTLS_DIG_SHA256, text.data(), text.size(), digest.data()));
    const gnutls_datum_t datum = datumOf(digest.data(), digest.size());
    return producedText([&](gnutls_datum_t* base64) { return gnutls_base64_encode2(&datum, base64); });
}

}  // namespace framelane::view
