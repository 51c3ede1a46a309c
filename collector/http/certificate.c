#include "http/certificate.h"

#include <gnutls/x509.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"

struct sw_tls_credentials {
    gnutls_certificate_credentials_t library;
    time_t expiry;
    atomic_size_t holders;
};

struct sw_certificate {
    pthread_mutex_t lock;
    sw_tls_credentials *current;
};

void sw_tls_credentials_release(sw_tls_credentials *credentials)
{
    if (!credentials || atomic_fetch_sub(&credentials->holders, 1) > 1)
        return;
    if (credentials->library)
        gnutls_certificate_free_credentials(credentials->library);
    sw_free(credentials);
}

sw_certificate *sw_certificate_create(void)
{
    sw_certificate *certificate = sw_alloc(1, sizeof *certificate);
    if (certificate)
        certificate->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return certificate;
}

void sw_certificate_destroy(sw_certificate *certificate)
{
    if (certificate)
        sw_tls_credentials_release(certificate->current);
    sw_free(certificate);
}

/* Returns GnuTLS's code. It also checks that the key is the certificate's. */
static int parse(sw_tls_credentials *credentials, sw_slice chain, sw_slice key)
{
    gnutls_datum_t chain_text = {(unsigned char *)chain.data, (unsigned)chain.size};
    gnutls_datum_t key_text = {(unsigned char *)key.data, (unsigned)key.size};
    gnutls_datum_t der;
    gnutls_x509_crt_t leaf = NULL;
    int code = gnutls_certificate_allocate_credentials(&credentials->library);
    if (code >= 0)
        code = gnutls_certificate_set_x509_key_mem(credentials->library, &chain_text, &key_text, GNUTLS_X509_FMT_PEM);
    if (code >= 0)
        code = gnutls_certificate_get_crt_raw(credentials->library, 0, 0, &der);
    if (code >= 0)
        code = gnutls_x509_crt_init(&leaf);
    if (code < 0)
        return code;
    code = gnutls_x509_crt_import(leaf, &der, GNUTLS_X509_FMT_DER);
    credentials->expiry = code >= 0 ? gnutls_x509_crt_get_expiration_time(leaf) : 0;
    gnutls_x509_crt_deinit(leaf);
    return code;
}

sw_status sw_certificate_load(sw_certificate *certificate, sw_slice chain, sw_slice key, sw_error *error)
{
    sw_tls_credentials *loaded = sw_alloc(1, sizeof *loaded);
    if (!loaded)
        return SW_FAIL_MEMORY(error);
    loaded->holders = 1;
    int code = parse(loaded, chain, key);
    if (code < 0) {
        sw_tls_credentials_release(loaded);
        return SW_FAIL(error, SW_ERR_MALFORMED,
                       "--tls-cert and --tls-key must be a matching pair in PEM, with no passphrase: %s",
                       gnutls_strerror(code));
    }
    time_t now = time(NULL);
    pthread_mutex_lock(&certificate->lock);
    sw_tls_credentials *earlier = certificate->current;
    bool is_worse = earlier && loaded->expiry < now && earlier->expiry >= now;
    certificate->current = is_worse ? earlier : loaded;
    pthread_mutex_unlock(&certificate->lock);
    sw_tls_credentials_release(is_worse ? loaded : earlier);
    return is_worse ? SW_FAIL(error, SW_ERR_MALFORMED, "the new --tls-cert has expired") : SW_OK;
}

sw_tls_credentials *sw_certificate_give_to(sw_certificate *certificate, gnutls_session_t session)
{
    pthread_mutex_lock(&certificate->lock);
    sw_tls_credentials *held = certificate->current;
    held->holders++;
    pthread_mutex_unlock(&certificate->lock);
    if (gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, held->library) >= 0)
        return held;
    sw_tls_credentials_release(held);
    return NULL;
}
