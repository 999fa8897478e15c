"""The engines and services that run models. Other packages import what they need from `harm_assets.plugins`."""
