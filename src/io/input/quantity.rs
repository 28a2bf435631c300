//! What a model needs from files, and the names under which files have it.

/// A physical quantity to look for. For one of your own, fill in the fields, or change a constant.
///
/// Each list holds names in lower case, with spaces between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantity {
    /// Its name in [`Selection::variables`](super::Selection::variables), such as `u`.
    pub key: &'static str,
    /// What messages call it.
    pub description: &'static str,
    /// The units in which its values are wanted.
    pub units: &'static str,
    /// Its CF standard names.
    pub standard_names: &'static str,
    /// Its variables' usual names. A level may be attached, as in `U200` or `UGRD_GDS0_ISBL`.
    pub names: &'static str,
    /// Vaguer names and long names, with `_` between their words. They count only if nothing else
    /// is found and the units fit.
    pub other_names: &'static str,
    /// No real value lies outside this range, so one that does marks a missing value.
    pub possible: [f64; 2],
    /// Where it lies.
    pub place: Place,
}

/// Tells heights in the air from that of the ground. Archives give both the same names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// On any kind of level, or on none.
    Anywhere,
    /// A height in metres that does not follow the ground: a free surface or a pressure level.
    Aloft,
    /// The height of the ground in metres, which is the same at every time.
    Ground,
}

impl Quantity {
    /// The eastward wind in m/s, with the key `u`.
    pub const EASTWARD_WIND: Self = Self {
        key: "u",
        description: "eastward wind",
        units: "m/s",
        standard_names: "eastward_wind x_wind",
        names: "u ua uwnd uwind u_wind ugrd ugrdprs uu zonal_wind u_component_of_wind",
        other_names: "ucomp uas uvel var131 var165 u_velocity zonal_velocity zonal_wind_component",
        possible: [-900.0, 900.0],
        place: Place::Anywhere,
    };

    /// The northward wind in m/s, with the key `v`.
    pub const NORTHWARD_WIND: Self = Self {
        key: "v",
        description: "northward wind",
        standard_names: "northward_wind y_wind",
        names: "v va vwnd vwind v_wind vgrd vgrdprs vv meridional_wind v_component_of_wind",
        other_names: "vcomp vas vvel var132 var166 v_velocity meridional_velocity \
                      meridional_wind_component",
        ..Self::EASTWARD_WIND
    };

    /// The height of a free surface or a pressure level in m, with the key `h`.
    pub const HEIGHT: Self = Self {
        key: "h",
        description: "height",
        units: "m",
        standard_names: "geopotential_height geopotential",
        names: "h z zg z3 gh gz gph hgt hgtprs height geopt geopot phi",
        other_names: "hght gp geopoth var129 var156 eta free_surface free_surface_height \
                      free_surface_elevation",
        possible: [-1e4, 1e6],
        place: Place::Aloft,
    };

    /// The height of the ground in m, with the key `orography`.
    pub const OROGRAPHY: Self = Self {
        key: "orography",
        description: "orography",
        units: "m",
        standard_names: "surface_altitude surface_geopotential height_above_mean_sea_level",
        names: "orog orography oro topo topography elevation elev terrain hs hsurf zs zsfc hgtsfc \
                phis geosp",
        other_names: "zsurf fis mterh ht surface_height surface_elevation terrain_height",
        possible: [-2e5, 2e5],
        place: Place::Ground,
    };

    /// The air's temperature in K, with the key `t`.
    pub const TEMPERATURE: Self = Self {
        key: "t",
        description: "temperature",
        units: "K",
        standard_names: "air_temperature",
        names: "t ta air tmp tmpprs temp temperature",
        other_names: "var130",
        possible: [60.0, 3000.0],
        place: Place::Anywhere,
    };

    /// The pressure at the ground in Pa, with the key `ps`.
    pub const SURFACE_PRESSURE: Self = Self {
        key: "ps",
        description: "surface pressure",
        units: "Pa",
        standard_names: "surface_air_pressure",
        names: "ps sp psfc pressfc pres_surface surface_pressure",
        other_names: "aps var134",
        possible: [2e4, 1.5e5],
        place: Place::Anywhere,
    };

    /// The specific humidity in kg/kg, with the key `q`.
    pub const SPECIFIC_HUMIDITY: Self = Self {
        key: "q",
        description: "specific humidity",
        units: "kg/kg",
        standard_names: "specific_humidity",
        names: "q qv hus shum spfh sphum",
        other_names: "var133",
        possible: [-0.01, 0.2],
        place: Place::Anywhere,
    };

    /// All of the constants.
    pub(super) const KNOWN: [Self; 7] = [
        Self::EASTWARD_WIND,
        Self::NORTHWARD_WIND,
        Self::HEIGHT,
        Self::OROGRAPHY,
        Self::TEMPERATURE,
        Self::SURFACE_PRESSURE,
        Self::SPECIFIC_HUMIDITY,
    ];
}
