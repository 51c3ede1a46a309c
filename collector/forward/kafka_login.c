#include "forward/kafka_login.h"

#include <pthread.h>

#include "base/files.h"
#include "base/vec.h"

#define TEXT_SIZE 4096

typedef struct {
    char username[TEXT_SIZE]; /* empty if none was loaded */
    char password[TEXT_SIZE];
} login;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static login current;
static SW_VEC(rd_kafka_t *) clients;

static sw_status read_line(const char *path, char out[TEXT_SIZE], sw_error *error)
{
    sw_buffer file = {0};
    sw_status status = sw_files_read_all(&sw_real_files, path, &file, error);
    size_t size = file.size;
    while (size && (file.data[size - 1] == '\n' || file.data[size - 1] == '\r'))
        size--;
    if (status == SW_OK && size && size < TEXT_SIZE)
        memcpy(out, file.data, size);
    if (status == SW_OK && (!size || strcspn(out, "\r\n") != size))
        status = SW_FAIL(error, SW_ERR_MALFORMED, "%s must hold one line of 1 to %d bytes", path, TEXT_SIZE - 1);
    sw_buffer_free(&file);
    return status;
}

static void tell(rd_kafka_t *client)
{
    if (current.username[0])
        rd_kafka_error_destroy(rd_kafka_sasl_set_credentials(client, current.username, current.password));
}

sw_status sw_kafka_login_load(const char *username_path, const char *password_path, sw_error *error)
{
    login fresh = {0};
    SW_TRY(read_line(username_path, fresh.username, error));
    SW_TRY(read_line(password_path, fresh.password, error));
    pthread_mutex_lock(&lock);
    current = fresh;
    for (size_t i = 0; i < clients.count; i++)
        tell(clients.items[i]);
    pthread_mutex_unlock(&lock);
    return SW_OK;
}

void sw_kafka_login_configure(rd_kafka_conf_t *configuration)
{
    pthread_mutex_lock(&lock);
    if (current.username[0]) {
        rd_kafka_conf_set(configuration, "sasl.username", current.username, NULL, 0);
        rd_kafka_conf_set(configuration, "sasl.password", current.password, NULL, 0);
    }
    pthread_mutex_unlock(&lock);
}

bool sw_kafka_login_add_client(rd_kafka_t *client)
{
    pthread_mutex_lock(&lock);
    bool added = SW_VEC_PUSH(&clients, client);
    tell(client); /* they may have changed since it was configured */
    pthread_mutex_unlock(&lock);
    return added;
}

void sw_kafka_login_remove_client(const rd_kafka_t *client)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < clients.count; i++) {
        if (clients.items[i] == client)
            clients.items[i] = clients.items[--clients.count];
    }
    if (!clients.count)
        SW_VEC_FREE(&clients);
    pthread_mutex_unlock(&lock);
}
