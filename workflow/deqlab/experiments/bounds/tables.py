"""The tables of the `bounds` experiment. docs/reference/tables.md explains each column."""

from deqlab.io.tables import Table

_PAIR = "dataset:text architecture:text"

DRAWS = Table("draws", f"{_PAIR} part:int draw:int n_examples:int c_data c_state c_out c_loss l_x loss_slope converged")
CONSTANTS = Table(
    "constants",
    f"{_PAIR} constants:text n_params:int c_data c_state c_out c_params c_loss l_x l_psi l_hat l_loss "
    "draws:int n_examples:int paper_data:text side:int in_paper:bool",
)
BOUNDS = Table(
    "bounds",
    f"{_PAIR} constants:text form:text n_samples:int n_params:int delta l_x l_hat l_loss c_out c_params c_loss bound "
    "actual_params:bool",
)
GAPS = Table(
    "gaps",
    f"{_PAIR} weights:text seed:int n_samples:int gap rms_gap n_subsamples:int n_held_out:int converged accuracy psnr "
    "backward_converged",
)
RECONSTRUCTIONS = Table(
    "reconstructions", f"{_PAIR} method:text radius psnr loss gap converged n_samples:int bound c_loss hold_out_bound"
)
CT_IMAGES = Table("ct_images", f"{_PAIR} method:text radius example:int shape:ints pixels:floats")
CT_CONTROLS = Table("ct_controls", "dataset:text method:text ridge psnr loss n_held_out:int delta hold_out_bound")
CT_CONTROL_IMAGES = Table("ct_control_images", "dataset:text method:text example:int shape:ints pixels:floats")
RISKS = Table(
    "risks",
    f"{_PAIR} seed:int n_samples:int n_train:int n_params:int delta empirical_loss solver_error bound certified_risk "
    "c_loss n_held_out:int held_out_loss hold_out_bound gap",
)
CERTIFICATES = Table(
    "certificates",
    f"{_PAIR} prior:text n_samples:int kl delta empirical_error empirical_error_upper certificate test_error name:text "
    "features:text draws:int delta_pac_bayes delta_monte_carlo n_params:int converged depth_one_certificate "
    "tuned_depth_one_certificate hold_out_bound n_copies:int",
)
