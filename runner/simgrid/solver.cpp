#include "runner/simgrid/module.h"

#include <cmath>
#include <exception>
#include <string_view>
#include <vector>

#include <simgrid/kernel/resource/Model.hpp>

extern "C" {
#include "model/error.h"
}

/*
 * SimGrid exports its solver, but installs no header for it. Its network models will not do, as
 * they charge a flow the same on every resource. Only these functions are declared, and no data:
 * SimGrid's own public classes make, read and delete the objects.
 */
class simgrid::kernel::lmm::System
{
  public:
    static System *build(std::string_view solver, bool updates_selectively);
    Constraint *constraint_new(resource::Resource *owner, double capacity);
    Variable *variable_new(resource::Action *owner, double penalty, double bound, size_t uses);
    void expand(Constraint *constraint, Variable *variable, double weight, bool is_new);
    void solve();
    void variable_free_all();
};

namespace lmm = simgrid::kernel::lmm;
namespace resource = simgrid::kernel::resource;

namespace
{

/* The solver rounds to 1e-5, so rates are counted over a time that makes them large. */
constexpr double PERIOD_NS = 1e9;
constexpr double NO_BOUND = -1;

class problem : public resource::Model
{
  public:
    problem() : Model("ibtwin flows")
    {
        set_maxmin_system(lmm::System::build("maxmin", false));
    }

    ~problem() override
    {
        get_maxmin_system()->variable_free_all();
    }
};

class rate_reader : public resource::Action
{
  public:
    explicit rate_reader(problem *owner) : Action(owner, 0, false)
    {
    }

    double read(lmm::Variable *variable)
    {
        set_variable(variable);
        const double rate = get_rate();
        set_variable(nullptr);
        return rate;
    }

    void update_remains_lazy(double /*now*/) override
    {
    }
};

void share(claim *const *claims, uint32_t claim_count, uint32_t resource_count)
{
    problem whole;
    lmm::System &system = *whole.get_maxmin_system();
    std::vector<lmm::Constraint *> constraints(resource_count);
    std::vector<lmm::Variable *> variables(claim_count);
    for (uint32_t i = 0; i < claim_count; i++) {
        const claim &one = *claims[i];
        const double bound =
            std::isinf(one.most_per_ns) ? NO_BOUND : one.most_per_ns * one.turns * PERIOD_NS;
        variables[i] = system.variable_new(nullptr, 1, bound, one.use_count);
        for (const use *each = one.uses; each < one.uses + one.use_count; each++) {
            lmm::Constraint *&constraint = constraints[each->resource];
            if (!constraint)
                constraint = system.constraint_new(nullptr, PERIOD_NS);
            system.expand(constraint, variables[i], each->busy_ns / one.turns, true);
        }
    }
    system.solve();
    rate_reader reader(&whole);
    for (uint32_t i = 0; i < claim_count; i++)
        claims[i]->per_ns = reader.read(variables[i]) / claims[i]->turns / PERIOD_NS;
}

} // namespace

extern "C" bool module_share(claim *const *claims, uint32_t claim_count, uint32_t resource_count,
                             error *error)
{
    try {
        share(claims, claim_count, resource_count);
        return true;
    } catch (const std::bad_alloc &) {
        return error_out_of_memory(error);
    } catch (const std::exception &failure) {
        return error_machine(error, "SimGrid's solver failed: %s", failure.what());
    }
}
