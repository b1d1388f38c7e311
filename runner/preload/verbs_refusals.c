/*
 * The verbs that are not supported. None may reach the real libraries, which would take our objects
 * for their own. A refusal reads no arguments, so it is defined without them: on x86-64 the caller
 * clears them away.
 */
#include "runner/preload/verbs.h"

/* By the symbol's name alone, so that it needs no vendor's header and meets no prototype. */
#define REFUSE(type, name, failure)                                                                \
    STAND_IN type refused_##name(void) __asm__(#name);                                             \
    type refused_##name(void)                                                                      \
    {                                                                                              \
        refuse_unsupported(#name);                                                                 \
        return failure;                                                                            \
    }
#define NO_OBJECT(name) REFUSE(void *, name, NULL)
#define NO_CALL(name) REFUSE(int, name, EOPNOTSUPP)

/* clang-format off */
NO_OBJECT(ibv_import_device) NO_OBJECT(ibv_import_pd) NO_OBJECT(ibv_import_mr)
NO_OBJECT(ibv_import_dm) NO_OBJECT(ibv_reg_dmabuf_mr)
NO_CALL(ibv_unimport_pd) NO_CALL(ibv_unimport_mr) NO_CALL(ibv_unimport_dm)
NO_CALL(ibv_query_ece) NO_CALL(ibv_set_ece) NO_CALL(ibv_resolve_eth_l2_from_gid)

/* Of the vendors' calls, those that take our objects. The rest need what only these could make. */
NO_OBJECT(mlx5dv_open_device) NO_OBJECT(mlx5dv_get_vfio_device_list) NO_OBJECT(mlx5dv_alloc_dm)
NO_OBJECT(mlx5dv_alloc_var) NO_OBJECT(mlx5dv_create_cq) NO_OBJECT(mlx5dv_create_qp)
NO_OBJECT(mlx5dv_create_wq) NO_OBJECT(mlx5dv_create_mkey) NO_OBJECT(mlx5dv_create_flow_matcher)
NO_OBJECT(mlx5dv_create_flow_action_esp) NO_OBJECT(mlx5dv_create_flow_action_modify_header)
NO_OBJECT(mlx5dv_create_flow_action_packet_reformat) NO_OBJECT(mlx5dv_create_steering_anchor)
NO_OBJECT(mlx5dv_crypto_login_create) NO_OBJECT(mlx5dv_dek_create) NO_OBJECT(mlx5dv_pp_alloc)
NO_OBJECT(mlx5dv_devx_alloc_msi_vector) NO_OBJECT(mlx5dv_devx_alloc_uar)
NO_OBJECT(mlx5dv_devx_create_cmd_comp) NO_OBJECT(mlx5dv_devx_create_eq)
NO_OBJECT(mlx5dv_devx_create_event_channel) NO_OBJECT(mlx5dv_devx_obj_create)
NO_OBJECT(mlx5dv_devx_umem_reg) NO_OBJECT(mlx5dv_devx_umem_reg_ex)
NO_OBJECT(mlx5dv_dr_domain_create) NO_OBJECT(mlx5dv_dr_action_create_dest_ibv_qp)
NO_OBJECT(mlx5dv_qp_ex_from_ibv_qp_ex) NO_OBJECT(mlx5dv_sched_leaf_create)
NO_OBJECT(mlx5dv_sched_node_create)
NO_CALL(mlx5dv_query_device) NO_CALL(_mlx5dv_query_port) NO_CALL(mlx5dv_init_obj)
NO_CALL(mlx5dv_set_context_attr) NO_CALL(mlx5dv_get_clock_info) NO_CALL(mlx5dv_crypto_login)
NO_CALL(mlx5dv_crypto_login_query_state) NO_CALL(mlx5dv_crypto_logout)
NO_CALL(mlx5dv_dci_stream_id_reset) NO_CALL(mlx5dv_devx_general_cmd) NO_CALL(mlx5dv_devx_query_eqn)
NO_CALL(mlx5dv_devx_cq_modify) NO_CALL(mlx5dv_devx_cq_query) NO_CALL(mlx5dv_devx_qp_modify)
NO_CALL(mlx5dv_devx_qp_query) NO_CALL(mlx5dv_devx_srq_modify) NO_CALL(mlx5dv_devx_srq_query)
NO_CALL(mlx5dv_map_ah_to_qp) NO_CALL(mlx5dv_modify_qp_lag_port) NO_CALL(mlx5dv_query_qp_lag_port)
NO_CALL(mlx5dv_modify_qp_sched_elem) NO_CALL(mlx5dv_modify_qp_udp_sport)
NO_CALL(mlx5dv_reserved_qpn_alloc) NO_CALL(mlx5dv_reserved_qpn_dealloc)
NO_CALL(mlx5dv_vfio_process_events) REFUSE(int, mlx5dv_vfio_get_events_fd, -1)
NO_OBJECT(mlx4dv_create_qp) NO_CALL(mlx4dv_init_obj) NO_CALL(mlx4dv_query_device)
NO_CALL(mlx4dv_set_context_attr)
NO_OBJECT(efadv_create_cq) NO_OBJECT(efadv_cq_from_ibv_cq_ex) NO_OBJECT(efadv_create_driver_qp)
NO_OBJECT(efadv_create_qp_ex) NO_CALL(efadv_query_ah) NO_CALL(efadv_query_device)
NO_CALL(manadv_init_obj) NO_CALL(manadv_set_context_attr)

/* libibumad would reach the real machine's fabric. */
REFUSE(int, umad_open_port, -EOPNOTSUPP) REFUSE(int, umad_get_cas_names, -EOPNOTSUPP)
REFUSE(int, umad_get_ca, -EOPNOTSUPP) REFUSE(int, umad_get_port, -EOPNOTSUPP)
REFUSE(int, umad_get_ca_portguids, -EOPNOTSUPP) REFUSE(int, umad_get_issm_path, -EOPNOTSUPP)
NO_OBJECT(umad_get_ca_device_list)

/* Those that are inline, and reach us through the context. */
#define INLINE_REFUSALS(X)                                                                         \
    X(advise_mr, advise_mr, int) X(alloc_null_mr, alloc_null_mr, void *)                           \
    X(create_counters, create_counters, void *) X(alloc_dm, alloc_dm, void *)                      \
    X(create_flow_action_esp, create_flow_action_esp, void *)                                      \
    X(modify_qp_rate_limit, modify_qp_rate_limit, int) X(modify_cq, modify_cq, int)                \
    X(create_rwq_ind_table, create_rwq_ind_table, void *) X(create_wq, create_wq, void *)          \
    X(ibv_create_flow, create_flow, void *) X(open_qp, open_qp, void *)                            \
    X(get_srq_num, get_srq_num, int) X(create_srq_ex, create_srq_ex, void *)                       \
    X(open_xrcd, open_xrcd, void *)
/* clang-format on */

#define DEFINE(member, name, type)                                                                 \
    static type refuse_##name(void)                                                                \
    {                                                                                              \
        refuse_unsupported("ibv_" #name);                                                          \
        return _Generic((type)0, int : EOPNOTSUPP, default : NULL);                                \
    }
                    INLINE_REFUSALS(DEFINE)

                        static int refuse_post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op,
                                                       struct ibv_ops_wr **bad_op)
{
    (void)srq;
    *bad_op = op;
    return refuse_unsupported("ibv_post_srq_ops");
}

void verbs_offer_refusals(struct verbs_context *verbs)
{
#define OFFER(member, name, type)                                                                  \
    verbs->member = (__typeof__(verbs->member))(void (*)(void))refuse_##name;
    INLINE_REFUSALS(OFFER)
    verbs->post_srq_ops = refuse_post_srq_ops;
}

/* The way to ask before trying, so it draws no warning. */
STAND_IN bool mlx5dv_is_supported(struct ibv_device *device);
bool mlx5dv_is_supported(struct ibv_device *device)
{
    (void)device;
    return false;
}
