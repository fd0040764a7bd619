// The calls into zenoh-c that run once for each chunk. They borrow bytes and keep none.
#ifndef SLIMHUB_ZEN_FAST_H
#define SLIMHUB_ZEN_FAST_H
#include <stdint.h>
#include <stdlib.h>

#include "zenoh.h"

#define ZEN_BAD_KEY (-100)

typedef struct { const char *data; size_t len; } zen_span;

// A received put or get. Its spans are valid during the callback only.
typedef struct {
  zen_span key, payload, attachment, parameters;
  bool is_delete;
  const z_loaned_query_t *query;
} zen_message;

typedef struct { z_priority_t priority; bool block, flush; } zen_qos;

// The lengths of one message of a batch, whose parts lie end to end in one buffer.
typedef struct { uint32_t key, payload, attachment; } zen_lengths;

z_result_t zen_put(const z_owned_session_t *session, const char *key, size_t key_len, const char *payload,
                   size_t payload_len, const char *attachment, size_t attachment_len, zen_qos qos);
z_result_t zen_put_batch(const z_owned_session_t *session, const char *bytes, const zen_lengths *lengths, size_t count,
                         zen_qos qos);
z_result_t zen_delete(const z_owned_session_t *session, const char *key, size_t key_len);

// Both call zenReceive(receiver, message) for each message, and zenReceiverDone(receiver) once, even on failure.
z_result_t zen_subscribe(const z_owned_session_t *session, z_owned_subscriber_t *out, const char *key, size_t key_len,
                         uintptr_t receiver);
z_result_t zen_serve(const z_owned_session_t *session, z_owned_queryable_t *out, const char *key, size_t key_len,
                     uintptr_t receiver);

z_owned_query_t *zen_query_keep(const z_loaned_query_t *query);
z_result_t zen_query_reply(const z_owned_query_t *query, const char *key, size_t key_len, const char *payload,
                           size_t payload_len, const char *attachment, size_t attachment_len);
z_result_t zen_query_refuse(const z_owned_query_t *query, const char *reason, size_t reason_len);
void zen_query_finish(z_owned_query_t *query);

// Sets the number of send and of receive threads, from 1 to 99. It must come before Zenoh starts.
void zen_set_threads(int count);
void zen_tune_malloc(void);
#endif
