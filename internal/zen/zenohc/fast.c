//go:build cgo && !purego && !goengine

// The fast path declared in fast.h.
#include "fast.h"

#include <malloc.h>
#include <string.h>

#include "_cgo_export.h"

// lend wraps the caller's bytes without copying them. That is sound because a message for
// remote sessions is serialized into each link's queue before the call that sends it returns.
static z_moved_bytes_t *lend(z_owned_bytes_t *bytes, const char *data, size_t len) {
  if (len == 0) {
    z_bytes_empty(bytes);
  } else {
    z_bytes_from_static_buf(bytes, (uint8_t *)data, len);
  }
  return z_bytes_move(bytes);
}

// reply_bytes lends where that is sound. After zenoh-c 1.7 a reply takes the congestion control of its
// get, and under BlockFirst it is queued after the call has returned, so it must own its bytes.
static z_moved_bytes_t *reply_bytes(z_owned_bytes_t *bytes, const char *data, size_t len) {
  bool may_outlive_call = ZENOH_C_MAJOR > 1 || ZENOH_C_MINOR > 7;
  if (len == 0 || !may_outlive_call) return lend(bytes, data, len);
  z_bytes_copy_from_buf(bytes, (const uint8_t *)data, len);
  return z_bytes_move(bytes);
}

static bool view_key(z_view_keyexpr_t *view, const char *key, size_t len) {
  return len > 0 && z_view_keyexpr_from_substr(view, key, len) == Z_OK;
}

z_result_t zen_put(const z_owned_session_t *session, const char *key, size_t key_len, const char *payload,
                   size_t payload_len, const char *attachment, size_t attachment_len, zen_qos qos) {
  z_view_keyexpr_t view;
  if (!view_key(&view, key, key_len)) return ZEN_BAD_KEY;
  z_put_options_t options;
  z_put_options_default(&options);
  options.priority = qos.priority;
  options.congestion_control = qos.block ? Z_CONGESTION_CONTROL_BLOCK : Z_CONGESTION_CONTROL_DROP;
  options.is_express = qos.flush;
  options.allowed_destination = Z_LOCALITY_REMOTE;
  z_owned_bytes_t body, extra;
  if (attachment_len > 0) options.attachment = lend(&extra, attachment, attachment_len);
  return z_put(z_session_loan(session), z_view_keyexpr_loan(&view), lend(&body, payload, payload_len), &options);
}

z_result_t zen_put_batch(const z_owned_session_t *session, const char *bytes, const zen_lengths *lengths, size_t count,
                         zen_qos qos) {
  z_result_t first_error = Z_OK;
  bool flush = qos.flush;
  for (size_t i = 0; i < count; i++) {
    zen_lengths n = lengths[i];
    const char *payload = bytes + n.key, *attachment = payload + n.payload;
    qos.flush = flush && i == count - 1;
    z_result_t result = zen_put(session, bytes, n.key, payload, n.payload, attachment, n.attachment, qos);
    if (first_error == Z_OK) first_error = result;
    bytes = attachment + n.attachment;
  }
  return first_error;
}

z_result_t zen_delete(const z_owned_session_t *session, const char *key, size_t key_len) {
  z_view_keyexpr_t view;
  if (!view_key(&view, key, key_len)) return ZEN_BAD_KEY;
  z_delete_options_t options;
  z_delete_options_default(&options);
  options.congestion_control = Z_CONGESTION_CONTROL_BLOCK;
  options.allowed_destination = Z_LOCALITY_REMOTE;
  return z_delete(z_session_loan(session), z_view_keyexpr_loan(&view), &options);
}

static zen_span string_span(const z_view_string_t *view) {
  const z_loaned_string_t *string = z_view_string_loan(view);
  return (zen_span){z_string_data(string), z_string_len(string)};
}

// borrow points span at bytes. Fragments are gathered in *gathered, for the caller to free:
// malloc hands the same block back next time. It fails only when memory has run out.
static bool borrow(const z_loaned_bytes_t *bytes, zen_span *span, uint8_t **gathered) {
  if (bytes == NULL || (span->len = z_bytes_len(bytes)) == 0) return true;
  z_view_slice_t view;
  if (z_bytes_get_contiguous_view(bytes, &view) == Z_OK) {
    span->data = (const char *)z_slice_data(z_view_slice_loan(&view));
    return true;
  }
  if ((*gathered = malloc(span->len)) == NULL) return false;
  z_bytes_reader_t reader = z_bytes_get_reader(bytes);
  span->data = (const char *)*gathered;
  return z_bytes_reader_read(&reader, *gathered, span->len) == span->len;
}

static void receive(void *receiver, zen_message *message, const z_loaned_keyexpr_t *key,
                    const z_loaned_bytes_t *payload, const z_loaned_bytes_t *attachment) {
  z_view_string_t key_text;
  z_keyexpr_as_view_string(key, &key_text);
  message->key = string_span(&key_text);
  uint8_t *gathered[2] = {NULL, NULL};
  if (borrow(payload, &message->payload, &gathered[0]) && borrow(attachment, &message->attachment, &gathered[1])) {
    zenReceive((uintptr_t)receiver, message);
  }
  free(gathered[0]);
  free(gathered[1]);
}

static void on_sample(z_loaned_sample_t *sample, void *receiver) {
  zen_message message = {.is_delete = z_sample_kind(sample) == Z_SAMPLE_KIND_DELETE};
  receive(receiver, &message, z_sample_keyexpr(sample), z_sample_payload(sample), z_sample_attachment(sample));
}

static void on_query(z_loaned_query_t *query, void *receiver) {
  z_view_string_t parameters;
  z_query_parameters(query, &parameters);
  zen_message message = {.parameters = string_span(&parameters), .query = query};
  receive(receiver, &message, z_query_keyexpr(query), z_query_payload(query), z_query_attachment(query));
}

static void on_done(void *receiver) { zenReceiverDone((uintptr_t)receiver); }

z_result_t zen_subscribe(const z_owned_session_t *session, z_owned_subscriber_t *out, const char *key, size_t key_len,
                         uintptr_t receiver) {
  z_view_keyexpr_t view;
  if (!view_key(&view, key, key_len)) return on_done((void *)receiver), ZEN_BAD_KEY;
  z_owned_closure_sample_t closure;
  z_closure_sample(&closure, on_sample, on_done, (void *)receiver);
  z_subscriber_options_t options;
  z_subscriber_options_default(&options);
  options.allowed_origin = Z_LOCALITY_REMOTE;
  return z_declare_subscriber(z_session_loan(session), out, z_view_keyexpr_loan(&view),
                              z_closure_sample_move(&closure), &options);
}

z_result_t zen_serve(const z_owned_session_t *session, z_owned_queryable_t *out, const char *key, size_t key_len,
                     uintptr_t receiver) {
  z_view_keyexpr_t view;
  if (!view_key(&view, key, key_len)) return on_done((void *)receiver), ZEN_BAD_KEY;
  z_owned_closure_query_t closure;
  z_closure_query(&closure, on_query, on_done, (void *)receiver);
  z_queryable_options_t options;
  z_queryable_options_default(&options);
  options.allowed_origin = Z_LOCALITY_REMOTE;
  return z_declare_queryable(z_session_loan(session), out, z_view_keyexpr_loan(&view), z_closure_query_move(&closure),
                             &options);
}

// release empties bytes in place. zenoh-c has no call for that, but owned and loaned bytes are one type underneath.
static void release(z_loaned_bytes_t *bytes) {
  _Static_assert(sizeof(z_loaned_bytes_t) == sizeof(z_owned_bytes_t), "loaned and owned bytes differ");
  if (bytes != NULL) z_bytes_drop(z_bytes_move((z_owned_bytes_t *)bytes));
}

z_owned_query_t *zen_query_keep(const z_loaned_query_t *query) {
  z_owned_query_t *kept = malloc(sizeof *kept);
  if (kept == NULL) abort();
  z_query_clone(kept, query);
  // Even one byte of payload would pin a whole 64 KiB receive buffer until the reply.
  release(z_query_payload_mut(z_query_loan_mut(kept)));
  release(z_query_attachment_mut(z_query_loan_mut(kept)));
  return kept;
}

z_result_t zen_query_reply(const z_owned_query_t *query, const char *key, size_t key_len, const char *payload,
                           size_t payload_len, const char *attachment, size_t attachment_len) {
  z_view_keyexpr_t view;
  if (!view_key(&view, key, key_len)) return ZEN_BAD_KEY;
  z_query_reply_options_t options;
  z_query_reply_options_default(&options);
  z_owned_bytes_t body, extra;
  if (attachment_len > 0) options.attachment = reply_bytes(&extra, attachment, attachment_len);
  return z_query_reply(z_query_loan(query), z_view_keyexpr_loan(&view), reply_bytes(&body, payload, payload_len),
                       &options);
}

z_result_t zen_query_refuse(const z_owned_query_t *query, const char *reason, size_t reason_len) {
  z_owned_bytes_t body;
  return z_query_reply_err(z_query_loan(query), reply_bytes(&body, reason, reason_len), NULL);
}

void zen_query_finish(z_owned_query_t *query) {
  z_query_drop(z_query_move(query));
  free(query);
}

// Zenoh takes its numbers of threads only from the environment, which must not change while another thread may read it.
// So the variable is added before the process has a second thread, and later only its digits are overwritten.
// It is in C's environment alone: Go never sees it, and no child that Go starts inherits it.
static char runtime_setting[] = "ZENOH_RUNTIME=(tx: (worker_threads:  4), rx: (worker_threads:  4))";

__attribute__((constructor)) static void add_runtime_setting(void) {
  const char *users = getenv("ZENOH_RUNTIME");
  if (users == NULL || *users == 0) putenv(runtime_setting);
}

void zen_set_threads(int count) {
  for (char *at = runtime_setting; (at = strstr(at, "threads: ")) != NULL;) {
    at += strlen("threads: ");
    at[0] = count < 10 ? ' ' : '0' + count / 10;
    at[1] = '0' + count % 10;
  }
}

void zen_tune_malloc(void) {
#ifdef __GLIBC__
  // Each arena keeps its own high-water mark, and there would be one for each thread.
  mallopt(M_ARENA_MAX, 1);
  // Keep the blocks of one large chunk in the heap, or each is faulted in anew.
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 3 << 20);
#endif
}
