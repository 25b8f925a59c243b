/* What the examples share: a server's reply says where its memory is, and a client reads it. */
#ifndef REGION_H
#define REGION_H

#include <endian.h>
#include <infiniband/verbs.h>
#include <irdord.h>

/* The private data of a reply, in network byte order. */
struct region {
    uint64_t address;
    uint64_t length;
    uint32_t rkey;
} __attribute__((packed));

/* Access flags for memory that reads land in: on iWARP, a read's response arrives as a write. */
#define LANDING_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

static inline struct region region_of(const struct ibv_mr *mr)
{
    return (struct region){htobe64((uintptr_t)mr->addr), htobe64(mr->length), htobe32(mr->rkey)};
}

/* How many bytes conn may read from its peer. A read on a QP with an ORD of 0 can hang. */
static inline uint64_t region_length(const struct irdord_conn *conn)
{
    const struct irdord_terms *terms = irdord_conn_terms(conn);
    const struct region *region = terms->data;

    return terms->ord > 0 && terms->data_len >= sizeof(*region) ? be64toh(region->length) : 0;
}

/* Posts one RDMA Read of the peer's region. Returns 0 or an errno value. */
static inline int region_read(const struct irdord_conn *conn, uint64_t offset, struct ibv_sge to,
                              uint64_t wr_id)
{
    const struct region *region = irdord_conn_terms(conn)->data;
    struct ibv_send_wr *bad_wr;
    struct ibv_send_wr wr = {
        .wr_id = wr_id,
        .sg_list = &to,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .send_flags = IBV_SEND_SIGNALED,
        .wr.rdma = {.remote_addr = be64toh(region->address) + offset,
                    .rkey = be32toh(region->rkey)},
    };

    return ibv_post_send(irdord_conn_qp(conn), &wr, &bad_wr);
}

#endif
