#pragma once

#include "core/graph/registry.hpp"
#include "transformations/neutrino/eigensystem.hpp"

/// The Hamiltonian of oscillations. The ports that a node has say which physics it holds.
namespace gna::neutrino {

/// Symbols or outputs by the names of their ports.
template <class T>
class ByPort {
   public:
    ByPort(const Names& ports, const std::vector<T>& values) {
        for (std::size_t k = 0; k < ports.size(); ++k) values_.emplace(ports[k], values[k]);
    }

    bool has(const std::string& port) const { return values_.contains(port); }

    const T& operator[](const std::string& port) const {
        if (!has(port)) throw WiringError(text("it needs the input ", quote(port), "."));
        return values_.at(port);
    }

   private:
    std::map<std::string, T> values_;
};

using Symbols = ByPort<Expr>;

/// The energy, the six parameters and the lepton number, and then `others`.
Names standard_ports(const Names& others);

/// What a fourth neutrino adds.
Names sterile_ports();

/// 4 with "dm2_41", and else 3.
int flavour_count(const Names& ports);

/// U = R34 R24 R14 R23 R13 R12, or its conjugate for antineutrinos.
Matrix mixing_of(const Symbols& x);

/// 0, dm2_21, and so on.
Exprs masses_of(const Symbols& x);

/// 2 E V of the charged current in eV^2, for Y_e rho in mol/cm^3.
Expr matter_term(Expr energy, Expr sign, Expr electrons);

/// 2 E H in eV^2 between flavours, with all that the ports hold: a fourth neutrino, "decay", and
/// non-standard interactions as "nsi_00", "nsi_01", "nsi_01_imag" and so on above the diagonal.
Matrix hamiltonian(const Symbols& x, Expr density, Expr electron_fraction);

/// Matter commutes with R23 and with the CP phase. Before those, the standard Hamiltonian is
/// R13 R12 diag(0, dm2_21, dm2_31) R12^T R13^T + diag(2 E V, 0, 0), which is real. All is in eV^2.
Hermitian real_hamiltonian(Expr sin2_12, Expr sin2_13, Expr dm2_21, Expr dm2_31, Expr matter);

/// Three flavours that do not decay, in the basis that makes their Hamiltonian cheapest.
Eigensystem eigensystem_of(const Symbols& x, Expr density, Expr electron_fraction);

/// The flavours, by rows, as bras in that basis.
Matrix flavours_in_basis(const Symbols& x);

}  // namespace gna::neutrino
